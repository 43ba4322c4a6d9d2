"""With no special flag, training gives no worse model and no false score."""

import json
import re

import pytest
from cases import ROOT, TINY, tiny_corpus, tiny_flags, weights

from data import Sentence, read_corpus
from support.datasets.splits import hold_out, load_splits, wording
from support.training.stages import describe, open_run
from train import load_model, main, new_model, save_model, train

NEWS = ROOT / "support/sample/news"


@pytest.fixture
def harmful(tmp_path):
    """Labels that unteach most names, beside a dev set that has them all."""
    (data := tmp_path / "data").mkdir()
    (data / "train.txt").write_bytes(
        (ROOT / "tests/inputs/partly-labelled.txt").read_bytes()
    )
    (data / "dev.txt").write_bytes((NEWS / "dev.txt").read_bytes())
    return dict(init="bundled", data=data, partial=False, learning_rate=0.003, epochs=3)


@pytest.mark.parametrize("flags", [{}, {"patience": 5}])
def test_tuning_keeps_the_starting_model_if_it_made_it_worse(
    harmful, flags, tmp_path, caplog
):
    record = train(tmp_path / "run", **harmful | flags | {"learning_rate": 0.02})
    before = record["scores_before"]["dev"]["f1"]
    assert max(epoch["dev"]["f1"] for epoch in record["history"]) < before - 0.1
    assert record["scores"]["dev"]["f1"] == before and record["best_epoch"] == 0
    assert "significantly worse" in caplog.text
    assert describe(record).startswith("the starting model, unchanged")


def test_a_keep_last_that_was_given_is_obeyed(harmful, tmp_path):
    record = train(tmp_path / "run", **harmful, keep_last=True)
    assert record["scores"]["dev"]["f1"] < record["scores_before"]["dev"]["f1"] - 0.1


def test_tuning_falls_back_on_an_earlier_epoch_also_after_resuming(tmp_path):
    (data := tmp_path / "data").mkdir()
    lines = [f"[Ada Byron] took [zelvarin] in [Oslo] on day {i} .\n" for i in range(24)]
    for part in ("train", "dev"):
        (data / f"{part}.txt").write_text("".join(lines))
    right = read_corpus(data / "train.txt")

    def lessons(model, epoch, rng):
        return right * 2 if epoch < 2 else [Sentence(s.tokens) for s in right] * 4

    flags = dict(init="bundled", data=data, learning_rate=0.005, lessons=lessons)
    train(tmp_path / "run", **flags, epochs=1)
    first = weights(tmp_path / "run")
    assert train(tmp_path / "run", resume=True, **flags, epochs=2)["best_epoch"] == 2
    record = train(tmp_path / "run", resume=True, **flags, epochs=3)
    assert record["history"][-1]["dev"]["f1"] < record["scores_before"]["dev"]["f1"] < 1
    assert record["best_epoch"] == 1 and weights(tmp_path / "run") == first


def test_the_report_gives_an_interval_and_says_when_a_set_is_too_small():
    large = {"correct": 300, "found": 400, "gold": 400, "f1_95": [0.7, 0.8]}
    small = {"correct": 7, "found": 7, "gold": 7, "f1_95": [1, 1]}
    record = {"best_epoch": 2, "folder": "run", "scores_before": {}}
    record |= {
        "scores": {"dev": small, "test": large},
        "scored_on": dict(dev="", test=""),
    }
    _, dev, test = describe(record).splitlines()
    assert "too small to tell" in dev and "interval" not in dev
    assert "interval 70.00-80.00" in test and "too small" not in test


def test_copies_stay_on_one_side_of_the_held_out_tenth():
    splits = load_splits([ROOT / "tests/inputs/copies.txt"])
    assert len(splits.train + splits.dev) == 60
    assert {*map(wording, splits.train)}.isdisjoint(map(wording, splits.dev))


def test_a_file_without_copies_is_split_as_earlier_releases_split_it():
    text = [Sentence([str(i)], [(0, 0)] * (i % 3 > 0)) for i in range(40)]
    assert [s.tokens[0] for s in hold_out(text)[1]] == ["2", "8", "9", "20"]


def test_no_source_trains_on_what_another_is_scored_on(tmp_path, caplog):
    lines = (NEWS / "train.txt").read_text("utf-8").splitlines(keepends=True)
    for name, count in dict(monday=60, tuesday=120).items():
        (tmp_path / name).write_text("".join(lines[:count]), "utf-8")
    splits = load_splits([tmp_path / "monday", tmp_path / "tuesday"])
    assert {*map(wording, splits.train)}.isdisjoint(map(wording, splits.dev))
    dropped = re.findall(r"(\d+) training sentences dropped", caplog.text)
    assert sum(map(int, dropped)) == 180 - len(splits.train + splits.dev) > 0


def test_a_corpus_keeps_its_own_split_and_its_unread_files_are_named(tmp_path, caplog):
    (tiny_corpus(tmp_path) / "more-labels.txt").write_text(TINY)
    splits = load_splits([tmp_path])
    assert splits.train == splits.dev == splits.test
    assert re.search("not read.*: more-labels.txt\n", caplog.text)


def test_a_vocabulary_does_not_spell_out_the_training_text(tmp_path):
    secret = Sentence("zed owes the bank millions".split())
    save_model(new_model([secret] * 2, vectors="none", hidden=4), tmp_path)
    words = json.loads((tmp_path / "model.json").read_text())["vocabulary"]["words"]
    assert words == sorted(secret.tokens)


def test_a_small_file_gets_small_batches_but_a_papers_corpus_does_not(monkeypatch):
    news = load_splits(["sample/news"])
    monkeypatch.setattr("support.training.stages.load_splits", lambda *a, **k: news)
    runs = (open_run(ROOT / "unused", None, data=data) for data in ("mine", "wnut17"))
    assert [run.settings.batch_size for run in runs] == [8, 64]


def test_a_new_model_that_finds_nothing_says_so(tmp_path, caplog):
    caplog.set_level("INFO", "bdrybot")
    train(tmp_path / "run", **tiny_flags(tmp_path, recipe="paper", learning_rate=0.03))
    assert "--init bundled" in caplog.text and "more --epochs" not in caplog.text


@pytest.mark.parametrize(
    "flags, refused, same",
    [
        ("--adapt --init bundled --target sample/social", "--epochs 9", "--epochs 20"),
        ("--init bundled", "--vectors glove.6B", "--vectors bundled"),
        ("--init bundled", "--hidden 64", "--hidden 96"),
        ("", "--rounds 2", "--rounds 3"),
        ("", "--alignment literal", "--alignment both"),
        ("", "--domain-weight 0.1", "--domain-weight 1"),
        ("", "--bert-learning-rate 0.1", "--bert-learning-rate 3e-5"),
        ("--vectors none", "--pretrained-words 5", "--pretrained-words 200000"),
        ("--vectors bundled", "--no-freeze-vectors", "--freeze-vectors"),
    ],
)
def test_a_flag_without_effect_is_refused_unless_it_repeats_the_value_in_force(
    flags, refused, same, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("train.carry_out", lambda run, make: exit("it would train"))
    common = ["--data", "sample/news:dev", "--out", str(tmp_path), *flags.split()]
    with pytest.raises(SystemExit, match="^1$"):
        main([*common, *refused.split()])
    name = refused.split()[0].replace("--no-", "--")
    assert f"error: {name} " in capsys.readouterr().err
    with pytest.raises(SystemExit, match="it would train"):
        main([*common, *same.split()])


def test_a_size_given_when_a_tuning_run_resumes_is_refused(tmp_path):
    flags = dict(init=ROOT / "tests/format2", data="sample/news:dev", partial=False)
    train(tmp_path, **flags, epochs=1)
    with pytest.raises(ValueError, match="--hidden is fixed"):
        train(tmp_path, resume=True, hidden=64)
    assert train(tmp_path, resume=True, hidden=load_model(tmp_path).config.hidden)
