"""No score is of what a model has trained on, and copies count once."""

import json

import pytest
from cases import ROOT, TINY, tiny_flags

from data import read_corpus
from support.datasets.splits import hash_of, load_splits
from support.models.folder import trained_on
from support.training import open_run
from train import load_model, save_model, train

SECOND = "[Bo] wrote to [Cy] .\n[Cy] never wrote back .\n"


def corpus(folder, **parts):
    folder.mkdir()
    for part, text in parts.items():
        (folder / f"{part}.txt").write_text(text)
    return folder


@pytest.fixture
def first(tmp_path):
    """A model that has trained on TINY."""
    data = corpus(tmp_path / "one", train=TINY, dev="[Di] left\n")
    train(tmp_path / "first", **tiny_flags(tmp_path, data=data, epochs=1))
    return tmp_path / "first"


def test_what_an_ancestor_trained_on_is_not_scored_nor_after_resuming(
    tmp_path, first, caplog
):
    flags = dict(epochs=1, partial=False)
    train(
        tmp_path / "second",
        init=first,
        data=corpus(tmp_path / "two", train=SECOND),
        **flags,
    )
    scored = TINY + SECOND + "[Ed] stayed\n"
    data = corpus(tmp_path / "three", train="[Fay] came\n", dev=scored, test=scored)
    record = train(tmp_path / "third", init=tmp_path / "second", data=data, **flags)
    assert "8 of 9 dev sentences were trained on before" in caplog.text
    (tmp_path / "second/model.json").unlink()
    for scores in record, train(tmp_path / "third", resume=True, epochs=2):
        assert [score["gold"] for score in scores["scores"].values()] == [1, 1]
    assert len(trained_on(tmp_path / "third")) == 9 and "differently" not in caplog.text
    assert "Fay came" not in json.dumps(record) + str(trained_on(tmp_path / "third"))


def test_with_nothing_left_to_score_the_tuning_is_kept(tmp_path, first):
    data = corpus(tmp_path / "two", train=SECOND, dev=TINY)
    record = train(tmp_path / "run", init=first, data=data, epochs=2, partial=False)
    assert (record["scores"], record["best_epoch"]) == ({}, 2)


def test_a_model_without_a_list_is_scored_on_everything(tmp_path, first):
    save_model(load_model(first), first)
    data = corpus(tmp_path / "two", train=SECOND, dev=TINY)
    assert len(open_run(tmp_path / "run", init=first, data=data).source.dev) == 6


def test_a_named_corpus_keeps_its_whole_test_set():
    whole = load_splits(["sample/news"])
    left = load_splits(["sample/news"], seen=set(map(hash_of, whole.dev + whole.test)))
    assert whole.dev and (left.dev, left.test) == ([], whole.test)


def test_the_bundled_model_lists_what_it_trained_on_and_no_more():
    written, dev = (
        set(map(hash_of, read_corpus(ROOT / f"experiments/bundle/{name}.txt")))
        for name in ("written", "simple")
    )
    assert written <= trained_on("bundled") and not dev & trained_on("bundled")


def test_the_bundled_model_is_not_scored_on_wnut17s_dev_set(real_data, tmp_path):
    run = open_run(tmp_path, init="bundled", data="wnut17")
    assert (run.source.dev, len(run.source.test)) == ([], 1287)


def test_copies_are_scored_once_and_earn_no_held_out_tenth(tmp_path):
    data = corpus(tmp_path / "data", train=SECOND * 50, dev=TINY * 50)
    splits = load_splits([data])
    assert (len(splits.train), len(splits.dev)) == (100, 6)
    thirty = "".join(f"[Ada] won {i} games\n" for i in range(30))
    (path := tmp_path / "copies.txt").write_text(thirty * 25)
    assert load_splits([path]).dev and not load_splits([path], init="bundled").dev


@pytest.mark.parametrize(
    "text",
    [
        "[김철수] 가 [서울] 에 갔다 , ok",
        "[Иван] едет в [Москву] утром .",  # it knows a few of these letters
        "[राम] कल [दिल्ली] पहुँचे थे",
    ],
)
def test_a_script_that_the_starting_model_does_not_know_is_refused(tmp_path, text):
    data = corpus(tmp_path / "data", train=text)
    with pytest.raises(ValueError, match="neither the words nor.*leave --init out"):
        train(tmp_path / "run", init="bundled", data=data)
    assert train(tmp_path / "run", **tiny_flags(tmp_path, data=data))["history"]
