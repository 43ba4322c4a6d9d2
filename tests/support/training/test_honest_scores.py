"""Every score says what its model trained on, and duplicates are no evidence."""

import json
import re
import shutil
import tempfile
from pathlib import Path

import pytest
import torch
from cases import ROOT, TINY, sentences, tiny_flags
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import detect
import metrics
from data import Sentence, read_corpus
from support.datasets.seen import TrainedOn
from support.datasets.splits import hash_of, in_tenth, load_splits
from support.models.folder import read_description
from support.training import open_run
from support.training.fingerprints import of_sentences
from support.training.report import describe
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


def listed(model):
    return TrainedOn.read(read_description(model)[1])


@pytest.fixture
def score(capsys):
    def score(*flags):
        capsys.readouterr()
        detect.main(["--score", *map(str, flags)])
        return capsys.readouterr().out

    return score


def test_an_ancestors_sentences_leave_the_dev_set_and_are_counted_in_the_test_set(
    tmp_path, first, caplog, monkeypatch
):
    flags = dict(epochs=1, partial=False)
    second = corpus(tmp_path / "two", train=SECOND)
    train(tmp_path / "second", init=first, data=second, **flags)
    scored = TINY + SECOND + "[Ed] stayed\n"
    data = corpus(tmp_path / "three", train="[Fay] came\n", dev=scored, test=scored)
    record = train(tmp_path / "third", init=tmp_path / "second", data=data, **flags)
    dev, test = record["scores"].values()
    assert (dev["gold"], test["gold"], test["unseen"]["gold"]) == (1, 12, 1)
    assert re.search("trained on 8 of 9 sentences.\nunseen P ", describe(record))
    assert len(listed(tmp_path / "third").hashes) == 9

    shutil.rmtree(tmp_path / "second")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))
    record = train(tmp_path / "third", resume=True, epochs=2)
    assert [epoch["dev"]["gold"] for epoch in record["history"]] == [1, 1]
    assert "cannot tell" in describe(record) and "differently" not in caplog.text


def test_with_nothing_left_to_score_the_tuning_is_kept(tmp_path, first):
    data = corpus(tmp_path / "two", train=SECOND, dev=TINY)
    record = train(tmp_path / "run", init=first, data=data, epochs=2, partial=False)
    assert (record["scores"], record["best_epoch"]) == ({}, 2)


def test_score_gives_the_whole_file_and_then_the_unseen_rest(first, file, score):
    labels = file(TINY + SECOND, "labels.txt")
    whole, rest = score(labels, "--model", first).splitlines()
    assert "trained on 6 of 8 sentences" in whole and "other 2 sentences" in rest
    result = json.loads(score(labels, "--model", first, "--format", "json"))
    assert (result["gold"], result["trained_on"], result["unseen"]["gold"]) == (
        11,
        6,
        3,
    )
    assert "no unseen sentence" in score(file(TINY, "b.txt"), "--model", first)
    assert "(" not in score(file(SECOND, "c.txt"), "--model", first)


def test_a_copy_keeps_the_list_which_is_incomplete_after_more_training(
    tmp_path, first, file, score
):
    flags = file(TINY + SECOND, "labels.txt"), "--model", tmp_path / "copy"
    save_model(model := load_model(first), tmp_path / "copy")
    assert "6 of 8 sentences)" in score(*flags)
    with torch.no_grad():
        model.pointer.v += 0.1
    save_model(model, tmp_path / "copy")
    assert "6 of 8 sentences; cannot tell what else" in score(*flags)
    shutil.copy(tmp_path / "copy/model.pt", first)
    assert not load_model(first).trained_on.complete


def test_with_no_list_or_another_secret_a_score_cannot_tell(
    tmp_path, first, file, score, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))
    for model in (first, ROOT / "tests/format2"):
        flags = file(TINY, "labels.txt"), "--model", model
        assert "(cannot tell what it trained on)" in score(*flags)
        assert json.loads(score(*flags, "--format", "json"))["trained_on"] is None


def test_only_the_test_set_of_a_built_in_corpus_is_exempt(tmp_path, score):
    data = ["sample/news:dev", "sample/news:test"]
    train(tmp_path / "run", **tiny_flags(tmp_path, data=data, epochs=1, batch_size=64))
    for name in ("sample/news", "sample/news:test", "sample/news:dev"):
        printed = score(name, "--model", tmp_path / "run")
        assert ("trained on" in printed) == name.endswith("dev")


@pytest.mark.slow
def test_no_file_of_a_run_holds_a_plain_hash_of_a_sentence(tmp_path, first):
    private = "[Fay] saw Oslo .\n[Gil] tested positive in Leeds .\n"
    data = corpus(
        tmp_path / "two", train=private, dev=TINY + SECOND, test=TINY + SECOND
    )
    runs = {"a": dict(init=first), "b": dict(init="bundled", partial=True)}
    for name, flags in runs.items():
        record = train(tmp_path / "runs" / name, data=data, epochs=1, **flags)
    assert record["added"]
    saved = b"".join(path.read_bytes() for path in tmp_path.glob("runs/*/*"))
    for sentence in read_corpus(data / "train.txt") + read_corpus(data / "dev.txt"):
        assert hash_of(sentence).encode() not in saved
        assert of_sentences([sentence]).encode() not in saved


def test_a_copy_of_a_model_with_plain_hashes_has_them_keyed(tmp_path):
    save_model(load_model("bundled"), tmp_path)
    written = read_corpus(ROOT / "experiments/bundle/written.txt")
    assert hash_of(written[0]) not in (tmp_path / "model.json").read_text()
    assert listed(tmp_path).tells_all and listed(tmp_path).among(written[:1]) == [0]


def test_the_secret_is_private_and_not_among_the_corpora(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    assert TrainedOn().plus([Sentence(["a"])]) == TrainedOn().plus([Sentence(["a"])])
    [path] = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert path.is_relative_to(tmp_path / "home") and not path.stat().st_mode & 0o077


def test_a_home_that_cannot_be_written_stops_nothing(tmp_path, file, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", file("a file, where a folder is needed"))
    record = train(tmp_path / "run", **tiny_flags(tmp_path, epochs=1))
    assert record["scores"]["test"]["trained_on"] == 0


@pytest.mark.slow
def test_the_list_survives_resuming_with_sample_epoch(tmp_path):
    def sample_epoch(model, epoch, rng):
        return [Sentence(["Ada", str(epoch)], [(0, 0)])]

    flags = dict(data=tiny_flags(tmp_path)["data"], init="bundled", patience=9)
    flags |= dict(learning_rate=0, resume=True)  # so epoch 0 stays the best
    for epochs in (2, 3):
        train(tmp_path / "run", sample_epoch=sample_epoch, epochs=epochs, **flags)
    text = [Sentence(["Ada", str(epoch)]) for epoch in range(4)]
    assert listed(tmp_path / "run").among(text) == [0, 1, 2]


def test_to_label_skips_what_the_model_has_trained_on(tmp_path, file, capsys):
    known = "[Ada] didn't fly to [Oslo] 🎉 on Monday, sadly.\n"
    flags = dict(init="bundled", epochs=1, partial=False)
    train(tmp_path / "run", data=file(known, "labels.txt"), **flags)
    text = file(re.sub(r"[][]", "", known) + "We left Leeds at dawn.\n", "notes.txt")
    detect.main([text, "--to-label", "5", "--model", str(tmp_path / "run")])
    assert capsys.readouterr().out == "We left [Leeds] at dawn.\n"


def test_the_held_out_tenth_is_of_unseen_sentences_and_none_is_lost(file):
    path = file("".join(f"[N{i}] ran\n" for i in range(600)), "labels.txt")
    text = read_corpus(path)
    splits = load_splits(path, init="bundled", seen=TrainedOn().plus(text[:300]).among)
    assert splits.dev == list(filter(in_tenth, text[300:]))
    assert len(splits.train + splits.dev) == 600


def test_the_bundled_model_lists_what_it_trained_on_for_anyone_to_read():
    written, simple = (
        read_corpus(ROOT / f"experiments/bundle/{name}.txt")
        for name in ("written", "simple")
    )
    seen = listed("bundled")
    assert seen.secret_id is None and seen.complete
    assert len(seen.among(written)) == len(written) and not seen.among(simple)


def test_the_bundled_model_is_not_scored_on_wnut17s_dev_set(real_data, tmp_path):
    run = open_run(tmp_path, init="bundled", data="wnut17")
    assert (run.source.dev, len(run.source.test)) == ([], 1287)


def test_duplicates_are_kept_but_earn_no_held_out_tenth(tmp_path):
    data = corpus(tmp_path / "data", train=SECOND * 50, dev=TINY * 50, test=TINY * 9)
    splits = load_splits([data])
    assert (len(splits.train), len(splits.dev), len(splits.test)) == (100, 300, 54)
    thirty = "".join(f"[Ada] won {i} games\n" for i in range(30))
    (path := tmp_path / "copies.txt").write_text(thirty * 25)
    assert load_splits([path]).dev and not load_splits([path], init="bundled").dev


def test_a_file_given_twice_adds_no_evidence_to_the_dev_set(tmp_path, file):
    lines = [f"[N{i}] ran\n" for i in range(1500)]
    jan, feb = file("".join(lines[:1400]), "jan.txt"), file("".join(lines), "feb.txt")
    run = open_run(tmp_path / "run", data=[jan, feb])
    assert len(run.source.dev) > 200 and run.settings.keep_last


def test_the_batch_and_the_epochs_follow_the_sentences_trained_on(tmp_path, file):
    labels = file("".join(f"[N{i}] ran\n" for i in range(50)) * 200, "labels.txt")
    chosen = open_run(tmp_path / "run", data=labels, init="bundled").settings
    assert (chosen.batch_size, chosen.epochs) == (64, 10)


NEWS = st.sampled_from("Ada Oslo New York met in the . 🎉 Oslo-born".split())


def as_record(sentence, raw):
    """As JSON: with the tokens, or as raw text in which a mention may be glued on."""
    if not raw:
        return vars(sentence)
    text, label = "", []
    for i, token in enumerate(sentence.tokens):
        label += [[len(text), len(text) + len(token)]] * (i in dict(sentence.spans))
        text += token + " " * (token != "New")
    return {"text": f"{text}, they said.", "label": label}


@pytest.mark.slow
@settings(max_examples=8, phases=[Phase.generate])  # shrinking would train many models
@given(
    text=st.lists(sentences(NEWS), min_size=1, max_size=4),
    times=st.integers(2, 5),
    raw=st.booleans(),
)
def test_the_three_commands_give_one_score(score, capsys, text, times, raw):
    text = [Sentence(["We", "saw", "Leeds"], [(2, 2)]), *text, *text[:1] * times]
    with tempfile.TemporaryDirectory() as name:
        data = corpus(Path(name, "data"), train=SECOND)
        test, run, found = data / "test.jsonl", Path(name, "run"), Path(name, "found")
        test.write_text("".join(json.dumps(as_record(s, raw)) + "\n" for s in text))
        record = train(run, init="bundled", data=data, epochs=1, partial=False)
        direct = json.loads(score(test, "--model", run, "--format", "json"))
        found.write_text(score(test, "--model", run, "--format", "conll"), "utf-8")
        metrics.main([str(test), str(found), "--json"])
        other = json.loads(capsys.readouterr().out)
        lines = describe(record), score(test, "--model", run)
    ours = record["scores"]["test"]
    for key in ("correct", "found", "gold"):
        assert ours[key] == direct[key] == other[key]
    assert list(ours["f1_95"]) == other["f1_95"]
    assert all("are duplicates" in line for line in lines)


@pytest.mark.slow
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
