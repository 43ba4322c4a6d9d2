"""Which epoch's model a run keeps, and what it then reports."""

import pytest
from cases import ROOT, TINY, tiny_flags, weights

from data import Sentence, read_corpus
from support.training.report import describe
from train import main, train

NEWS = ROOT / "support/sample/news"


@pytest.fixture
def harmful(tmp_path):
    """Labels that unteach most names, beside a dev set that has them all."""
    (data := tmp_path / "data").mkdir()
    (data / "train.txt").write_bytes(
        (ROOT / "tests/inputs/partly-labelled.txt").read_bytes()
    )
    (data / "dev.txt").write_bytes((NEWS / "dev.txt").read_bytes())
    return dict(init="bundled", data=data, partial=False, learning_rate=0.02, epochs=3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags, warning", [({}, "significantly worse"), ({"patience": 5}, "no epoch beat")]
)
def test_tuning_keeps_the_starting_model_if_it_made_it_worse(
    harmful, flags, warning, tmp_path, caplog
):
    record = train(tmp_path / "run", **harmful | flags)
    before = record["scores_before"]["dev"]["f1"]
    assert max(epoch["dev"]["f1"] for epoch in record["history"]) < before - 0.1
    assert record["scores"]["dev"]["f1"] == before and record["best_epoch"] == 0
    assert warning in caplog.text
    assert describe(record).startswith("the starting model, unchanged")


@pytest.mark.slow
def test_a_keep_last_that_was_given_is_obeyed(harmful, tmp_path):
    record = train(tmp_path / "run", **harmful, keep_last=True)
    assert record["scores"]["dev"]["f1"] < record["scores_before"]["dev"]["f1"] - 0.1


@pytest.mark.slow
def test_resumed_tuning_remembers_its_best_epoch(tmp_path):
    (data := tmp_path / "data").mkdir()
    for part in ("train", "dev"):
        line = "[Ada Byron] took [aspirin] in [Oslo] on day {} , {} .\n"
        lines = [line.format(day, part) for day in range(24)]
        (data / f"{part}.txt").write_text("".join(lines))
    right = read_corpus(data / "train.txt")

    def sample_epoch(model, epoch, rng):
        return right * 8 if epoch < 2 else [Sentence(s.tokens) for s in right] * 4

    flags = dict(init="bundled", data=data, learning_rate=0.005)
    flags["sample_epoch"] = sample_epoch
    train(tmp_path / "run", **flags, epochs=1)
    first = weights(tmp_path / "run")
    assert train(tmp_path / "run", resume=True, **flags, epochs=2)["best_epoch"] == 2
    record = train(tmp_path / "run", resume=True, **flags, epochs=3)
    assert record["history"][-1]["dev"]["f1"] < record["scores_before"]["dev"]["f1"] < 1
    assert record["best_epoch"] == 1 and weights(tmp_path / "run") == first


@pytest.mark.parametrize("flags, kept", [({"patience": 2}, (2, 4)), ({}, (5, 5))])
def test_a_small_dev_set_chooses_only_if_patience_is_given(
    tmp_path, monkeypatch, flags, kept
):
    shares = iter([1, 6, 6, 2, 1])  # of the dev set's sentences, how many come right

    def predict(model, text):
        right = next(shares) if text else 0
        return [s.spans if i < right else [] for i, s in enumerate(text)]

    monkeypatch.setattr("train.predict", predict)
    record = train(tmp_path / "run", **tiny_flags(tmp_path, epochs=5, **flags))
    assert (record["best_epoch"], len(record["history"])) == kept


@pytest.mark.slow
def test_tuning_on_a_small_file_prints_no_score_and_says_how_to_get_one(
    tmp_path, capsys
):
    (few := tmp_path / "few.txt").write_text(TINY * 2)
    flags = ["--init", "bundled", "--data", str(few), "--out", str(tmp_path / "run")]
    main([*flags, "--epochs", "2"])
    out, errors = capsys.readouterr()
    assert "train: 12 sentences" in errors and "F1" not in out + errors
    assert out.startswith("model of epoch 2") and "--score FILE" in out
    main([*flags, "--epochs", "3", "--resume"])
    assert capsys.readouterr().out.startswith("model of epoch 3")


def test_the_report_gives_an_interval_and_says_when_a_set_is_too_small():
    large = {"correct": 300, "found": 400, "gold": 400, "f1_95": [0.7, 0.8]}
    small = {"correct": 7, "found": 7, "gold": 7, "f1_95": [1, 1]}
    record = {"best_epoch": 2, "folder": "run", "scores_before": {}}
    record["scores_before"]["test"] = {"f1": 0.5, "gold": 400}
    record["evidence"] = {
        part: {"sentences": 9, "duplicates": 0, "distinct_mentions": mentions}
        for part, mentions in {"dev": 7, "test": 400}.items()
    }
    record["scores"] = {"dev": small | {"f1": 1}, "test": large | {"f1": 0.75}}
    record["scored_on"] = dict(dev="", test="")
    _, dev, test = describe(record).splitlines()
    assert "too small to tell" in dev and "interval" not in dev
    assert "interval 70.00-80.00" in test and "too small" not in test
    assert "(before: F1 50.00)" in test


def test_a_new_model_that_finds_nothing_says_so(tmp_path, caplog):
    caplog.set_level("INFO", "bdrybot")
    train(tmp_path / "run", **tiny_flags(tmp_path, recipe="paper", learning_rate=0.03))
    assert "--init bundled" in caplog.text and "more --epochs" not in caplog.text
