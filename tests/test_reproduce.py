import pytest
from cases import tiny_corpus

from experiments.plan import Experiment, plan
from experiments.records import counts_of, read_result
from experiments.reproduce import reproduce
from support.training.settings import Settings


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
    monkeypatch.setattr("experiments.reproduce.plan", lambda: tiny)
    monkeypatch.setattr("experiments.records.RESULTS", tmp_path)
    return tmp_path / "runs"


def test_every_planned_experiment_has_valid_settings_and_its_start():
    for experiment in plan().values():
        assert Settings.of(**experiment.settings).epochs > 0
        if experiment.start:
            assert set(experiment.seeds) <= set(plan()[experiment.start].seeds)


def test_a_start_is_trained_once_and_a_result_is_not_measured_again(runs, monkeypatch):
    reproduce("second", 1, runs)
    assert read_result("second-1")["settings"]["init"] == "first-1"
    monkeypatch.delattr("experiments.reproduce.train")
    reproduce("first", 1, runs)
    (entry,) = read_result("first-1")["tests"].values()  # and none for the absent BBN
    assert counts_of(entry).sum(0).tolist() == [
        entry[key] for key in ("correct", "found", "gold")
    ]
    monkeypatch.delattr("experiments.reproduce.trained")
    reproduce("first", 1, runs)


def test_an_experiment_on_an_absent_corpus_is_skipped(runs):
    reproduce("licensed", 1, runs)
    assert read_result("licensed-1") is None
