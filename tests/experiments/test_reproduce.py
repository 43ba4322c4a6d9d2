import re

import pytest
from cases import random_model, tiny_corpus

from data import Sentence, read_conll
from experiments.bench.running_text import untokenise
from experiments.bundle.labelled import conform
from experiments.records import RESULTS, counts_of, read_result, scored
from experiments.reproduce.joined import write_joined
from experiments.reproduce.plan import Experiment, plan
from experiments.reproduce.run import reproduce
from experiments.reproduce.teacher_starts import from_teachers_starts
from experiments.tables.curves import draw
from experiments.tables.scores import cell, verdict
from support.models.tagger import predict
from support.training.resolve import idle_flags, recipe_settings


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """A tiny plan takes the real one's place, and its results go to a new folder."""
    corpus = str(tiny_corpus(tmp_path / "corpus"))
    sizes = {"data": [corpus], "recipe": "compact", "hidden": 8, "epochs": 2}
    tiny = {
        "first": Experiment(sizes, (corpus, "bbn")),
        "second": Experiment(sizes, (corpus,), start="first"),
        "licensed": Experiment({"data": ["ontonotes"]}, (corpus,)),
    }
    monkeypatch.setattr("experiments.reproduce.run.plan", lambda: tiny)
    monkeypatch.setattr("experiments.records.RESULTS", tmp_path)
    return tmp_path / "runs"


def test_every_planned_experiment_has_valid_settings_and_its_start():
    for experiment in plan().values():
        flags = {k: v for k, v in experiment.settings.items() if k != "precision"}
        settings = recipe_settings(**flags)
        assert not idle_flags(settings, False).keys() & experiment.settings.keys()
        if experiment.start:
            seeds = plan()[experiment.start].seeds
            assert seeds == (1,) or set(experiment.seeds) <= set(seeds)


def test_a_start_is_trained_once_and_a_result_is_not_measured_again(runs, monkeypatch):
    reproduce("second", 1, runs)
    assert read_result("second-1")["settings"]["init"] == "first-1"
    monkeypatch.delattr("experiments.reproduce.run.run_training")
    reproduce("first", 1, runs)
    (entry,) = read_result("first-1")["tests"].values()  # and none for the absent BBN
    assert counts_of(entry).sum(0).tolist() == [
        entry[key] for key in ("correct", "found", "gold")
    ]
    monkeypatch.delattr("experiments.reproduce.run.trained")
    reproduce("first", 1, runs)


def test_a_record_is_named_and_can_be_run_again_beside_itself(runs, caplog, capsys):
    caplog.set_level("INFO", "bdrybot")
    reproduce("first", 1, runs)
    record = read_result("first-1")
    reproduce("first", 1, runs)
    assert "first-1 has a record; --again" in caplog.text
    reproduce("first", 1, runs.with_name("other"), again=True)
    assert re.search(r"F1 (\S+) \(the record has \1\)", capsys.readouterr().out)
    assert read_result("first-1") == record


def test_an_experiment_on_an_absent_corpus_is_skipped(runs):
    reproduce("licensed", 1, runs)
    assert read_result("licensed-1") is None


def test_a_verdict_says_who_is_ahead_and_for_how_many_seeds_significantly(monkeypatch):
    gold = [Sentence([f"A{i}"], [(0, 0)]) for i in range(60)]
    right = {"ours": [30, 30, 49], "theirs": [50, 50, 50]}

    def entries(name, test):
        return [scored(gold, [[(0, 0)]] * n + [[]] * (60 - n)) for n in right[name]]

    monkeypatch.setattr("experiments.tables.scores.entries", entries)
    assert verdict("ours", "theirs", "") == "**-16.5** (2/3)"
    right["ours"] = [30, 30, 51]
    assert verdict("ours", "theirs", "") == "-15.8"
    right["ours"] = [30]
    assert verdict("ours", "theirs", "") == "-24.2, one seed"


def test_a_cell_counts_its_seeds_unless_they_are_three(monkeypatch):
    seeds = [{"f1": f1, "f1_95": (0.45, 0.55)} for f1 in (0.5, 0.6, 0.7)]
    monkeypatch.setattr("experiments.tables.scores.entries", lambda *_: seeds)
    assert cell("ours", "") == "60.0 ± 10.0"
    seeds.pop()
    assert cell("ours", "") == "55.0 ± 7.1 (n=2)"
    seeds.pop()
    assert cell("ours", "") == "50.0 (45.0–55.0)"


def test_curves_have_the_adversarys_panels_only_where_there_was_one():
    pytest.importorskip("matplotlib")
    runs = [
        RESULTS / f"{n}-1.json" for n in ("conll03-compact", "literal-compact-wnut16")
    ]
    assert [len(axes.lines) for axes in draw(runs).axes] == [2, 2, 1, 1]
    assert len(draw(runs[:1]).axes) == 2


def test_running_text_keeps_the_mentions():
    tokens = ["Ada", "'s", '"', "New", "York", '"', "(", "US", ")", "."]
    text, mentions = untokenise([Sentence(tokens, [(0, 0), (3, 4), (7, 7)])])
    assert text == 'Ada\'s "New York" (US). '
    assert [text[a:b] for a, b in sorted(mentions)] == ["Ada", "New York", "US"]


@pytest.mark.parametrize(
    "words, names",
    {
        "Dear Mr. Ken Lee": ["Ken Lee"],
        "President of the United States": ["United States"],
        "London-based Norvex Ltd": ["London-based", "Norvex Ltd"],
        "General Motors": ["General Motors"],
        "President": [],
    }.items(),
)
def test_the_bundled_models_labels_follow_one_convention(words, names):
    tokens = words.split()
    spans = conform(tokens, (0, len(tokens) - 1))
    assert [" ".join(tokens[a : b + 1]) for a, b in spans] == names


def test_the_teachers_starts_change_only_what_follows_a_mistake():
    model = random_model(seed=3)
    tokens = ["Ada", "met", "the", "Bank", "of", "X", ".", "the", "Ada"]
    own = [found[:2] for found in predict(model, [Sentence(tokens)])[0]]
    assert any(first < last for first, last in own)
    assert from_teachers_starts(model, [Sentence(tokens, own)]) == [own]
    whole = Sentence(tokens, [(0, len(tokens) - 1)])
    assert from_teachers_starts(model, [whole]) == [[s for s in own if s[0] == 0]]


def test_the_joined_labels_have_the_papers_count_in_the_test_set(real_data, tmp_path):
    test = read_conll(write_joined(tmp_path) / "test.conll")
    assert sum(len(sentence.spans) for sentence in test) == 5613
