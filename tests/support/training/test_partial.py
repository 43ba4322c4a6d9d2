"""--partial: files that mark only some names."""

import zlib
from contextlib import nullcontext

import pytest
from cases import ROOT, WORDS

import train
from data import Sentence
from detect import Detector
from support.training import partial
from support.training.partial import completed, refuse_if_partial, unmarked
from support.training.run import read_record

NEW = "zelvarin"


def test_the_files_own_labels_stand_where_they_overlap_the_models():
    sentence = Sentence(WORDS, [(3, 4)])
    kept = unmarked(sentence, [(0, 0, 0.9), (2, 3, 0.9), (4, 5, 0.9), (7, 7, 0.6)])
    [whole] = completed([sentence], {"0": [m[:2] for m in kept]})
    assert whole.spans == [(0, 0), (3, 4), (7, 7)]


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--no-partial", "--partial"])
def test_unmarked_names_are_forgotten_or_kept_as_the_flag_says(flag, tmp_path):
    data, out = ROOT / "tests/inputs/partly-labelled.txt", tmp_path / "run"
    tuning = ["--init", "bundled", "--epochs", "10", "--data", str(data)]
    train.main([flag, *tuning, "--out", str(out)])
    tuned = Detector.load(out)
    text = data.read_text("utf-8").replace("[", "").replace("]", "")
    ours, before = ({*d.detect(text)} for d in (tuned, Detector.load()))
    assert (len(ours & before) > 0.9 * len(before)) == (flag == "--partial")
    assert len([m for m in ours if m.text == NEW]) == text.count(NEW) > 0


@pytest.mark.slow
def test_with_neither_flag_training_stops_before_it_begins(tmp_path):
    flags = dict(
        init="bundled", data=ROOT / "tests/inputs/partly-labelled.txt", epochs=1
    )
    with pytest.raises(ValueError, match="Pass --partial if .* or --no-partial"):
        train.train(tmp_path, **flags)
    assert not (tmp_path / "model.pt").exists()
    train.train(tmp_path, **flags, partial=False)
    assert len(train.train(tmp_path, resume=True, epochs=2)["history"]) == 2


def test_a_fully_labelled_file_needs_no_flag(tmp_path, caplog):
    train.main(
        [
            *"--init bundled --data sample/news:dev --epochs 1 --out".split(),
            str(tmp_path),
        ]
    )
    assert "seconds" in caplog.text and "--partial" not in caplog.text


def test_a_dev_set_that_is_given_shows_only_recall_and_chooses_nothing(
    tmp_path, capsys
):
    for part in ("train", "dev"):
        (tmp_path / f"{part}.txt").write_text(f"Ada took [{NEW}] in Oslo , {part} .\n")
    flags = ["--data", str(tmp_path), "--out", str(tmp_path / "run")]
    train.main([*"--init bundled --partial --epochs 3".split(), *flags])
    record, printed = read_record(tmp_path / "run"), capsys.readouterr()
    assert record["scores"]["dev"].keys() == {"correct", "gold", "recall"}
    assert (record["scores"]["dev"]["gold"], record["best_epoch"]) == (1, 3)
    assert "dev    R " in printed.out and "F1" not in printed.out + printed.err


def test_a_full_file_does_not_hide_a_half_labelled_one(tmp_path):
    data = ["sample/news:train", ROOT / "tests/inputs/partly-labelled.txt"]
    with pytest.raises(ValueError, match="partly-labelled.txt: the labels leave out"):
        train.train(tmp_path, init="bundled", data=data)


@pytest.mark.parametrize(
    "p, kinds, asks", [(0.95, 9, True), (0.85, 9, False), (0.95, 2, False)]
)
def test_the_question_counts_only_sure_mentions_and_no_copies(
    monkeypatch, p, kinds, asks
):
    text = [Sentence(["Ada", str(i % kinds)]) for i in range(9)]
    monkeypatch.setattr(partial, "predict", lambda _, text: [[(0, 0, p)]] * len(text))
    with pytest.raises(ValueError, match="100%") if asks else nullcontext():
        refuse_if_partial(None, "labels.txt", text)


def test_sentences_with_one_crc32_keep_their_own_labels(monkeypatch):
    text = [Sentence([word, "x"]) for word in ("plumless", "buckeroo")]
    assert len({zlib.crc32(ascii((s.tokens, s.spans)).encode()) for s in text}) == 1
    monkeypatch.setattr(partial, "predict", lambda *_: [[(0, 0, 1)], [(1, 1, 1)]])
    whole = completed(text, partial.missing_mentions(None, text))
    assert [sentence.spans for sentence in whole] == [[(0, 0)], [(1, 1)]]
