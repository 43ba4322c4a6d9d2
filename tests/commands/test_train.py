import json
import logging
import os
import shutil

import pytest
import torch
from cases import TINY, tiny_corpus, tiny_flags, weights

from bdry import BdryBot, Config
from data import Sentence
from detect import Detector
from support.models.saved import load_model
from support.training.resolve import recipe_settings
from support.training.run import read_record
from train import load_splits, main, new_model, save_model, train

METHODS = {
    "paper": dict(recipe="paper", encoder_layers=1, decoder_layers=2),
    "no decoder": dict(decoder_layers=0),
    "adversarial": dict(
        adversarial=True, target="sample/social:test", alignment="both"
    ),
    "adapt": dict(adapt=True, target="sample/social:test", epochs=1, rounds=2),
}


@pytest.fixture(scope="module")
def memorised(tmp_path_factory):
    folder = tmp_path_factory.mktemp("memorised")
    changes = dict(hidden=16, dropout=0, learning_rate=0.02, epochs=60, patience=15)
    train(folder / "run", **tiny_flags(folder, vectors="none", **changes))
    return folder / "run"


def test_a_tiny_model_memorises_a_tiny_corpus_and_stops_early(memorised):
    record = read_record(memorised)
    assert record["scores"]["test"]["f1"] == 1
    assert len(record["history"]) == record["best_epoch"] + 15 < 60
    assert {"settings", "seed", "commit", "hardware"} <= record.keys()


def test_a_moved_folder_still_loads(memorised, tmp_path):
    moved = memorised.rename(tmp_path / "é moved")
    try:
        found = Detector.load(moved).detect("Ada Lovelace lived in London.")
    finally:
        moved.rename(memorised)
    assert [mention.text for mention in found] == ["Ada Lovelace", "London"]


def test_init_goes_on_from_the_saved_weights(memorised, tmp_path):
    settings = tiny_flags(tmp_path, init=str(memorised), epochs=1, learning_rate=1e-5)
    assert train(tmp_path / "run", **settings)["scores"]["test"]["f1"] == 1
    assert weights(tmp_path / "run") != weights(memorised)


@pytest.mark.slow
def test_a_seed_repeats_a_run_and_another_does_not(tmp_path):
    for name, seed in dict(a=1, b=1, c=2).items():
        train(tmp_path / name, **tiny_flags(tmp_path, seed=seed))
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_resuming_after_a_kill_at_any_write_equals_not_stopping(
    method, tmp_path, monkeypatch
):
    settings = tiny_flags(tmp_path, **dict(epochs=2) | METHODS[method])
    writes, stop_at = 0, None

    def fsync(_):
        nonlocal writes
        writes += 1
        if writes == stop_at:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", fsync)
    whole = train(tmp_path / "whole", **settings)
    for kill in range(1, writes + 1, {"paper": 1, "adversarial": 3}.get(method, 5)):
        writes, stop_at, out = 0, kill, tmp_path / str(kill)
        with pytest.raises(KeyboardInterrupt):
            train(out, **settings)
        resumed = train(out, resume=True, **settings)
        assert weights(out) == weights(tmp_path / "whole")
        assert [e["loss"] for e in resumed["history"]] == [
            e["loss"] for e in whole["history"]
        ]


def test_an_earlier_run_is_never_overwritten(tmp_path):
    settings, out = tiny_flags(tmp_path, epochs=1), tmp_path / "run"
    train(out, **settings)
    before = weights(out)
    with pytest.raises(ValueError, match="not empty"):
        train(out, **settings)
    with pytest.raises(ValueError, match="--seed 1"):
        train(out, resume=True, **settings | dict(seed=2))
    (tmp_path / "corpus/train.txt").write_text(TINY + "one [More] line\n")
    with pytest.raises(ValueError, match="data changed"):
        train(out, resume=True, **settings)
    (out / "checkpoint.pt").unlink()
    with pytest.raises(ValueError, match="is gone"):
        train(out, resume=True, **settings)
    (out / "metrics.json").unlink()
    with pytest.raises(ValueError, match="not empty"):
        train(out, resume=True, **settings)
    assert weights(out) == before


def test_resume_needs_only_the_folder_and_can_add_epochs(tmp_path, capsys):
    train(tmp_path / "run", **tiny_flags(tmp_path, epochs=1))
    main(["--resume", "--out", str(tmp_path / "run"), "--epochs", "3"])
    train(tmp_path / "whole", **tiny_flags(tmp_path))
    assert weights(tmp_path / "run") == weights(tmp_path / "whole")
    assert "F1" in capsys.readouterr().out


def test_a_run_that_failed_before_training_can_be_tried_again(tmp_path):
    with pytest.raises(ValueError, match="missing.txt"):
        train(tmp_path / "run", **tiny_flags(tmp_path, vectors="missing.txt"))
    assert train(tmp_path / "run", **tiny_flags(tmp_path, epochs=1))["history"]


def test_a_loss_that_is_not_finite_stops_training_and_keeps_the_best(
    tmp_path, monkeypatch
):
    settings, out = tiny_flags(tmp_path, epochs=1), tmp_path / "run"
    train(out, **settings)
    before, loss = weights(out), BdryBot.loss
    monkeypatch.setattr(BdryBot, "loss", lambda *args: loss(*args) * torch.nan)
    with pytest.raises(ValueError, match="epoch 2"):
        train(out, resume=True, **settings | dict(epochs=2))
    assert weights(out) == before


def test_the_vocabulary_has_frequent_words_but_nothing_for_dev_or_test(tmp_path):
    vectors = tmp_path / "vectors.txt"
    vectors.write_text("frequent 1 2\nhidden 3 4\nlondon 5 6\n")
    settings = tiny_flags(tmp_path, vectors=str(vectors), pretrained_words=1, epochs=1)
    for part in ("dev", "test"):
        (tmp_path / f"corpus/{part}.txt").write_text("[Hidden] hidden ßß\n")
    train(tmp_path / "run", **settings | dict(freeze_vectors=False))
    inputs = load_model(tmp_path / "run", BdryBot).inputs
    rows = inputs.vocabulary.rows
    assert rows("hidden") == [0] and "ß" not in inputs.vocabulary.chars
    assert inputs.vectors[rows("Frequent") + rows("London")].tolist() == [
        [1, 2],
        [5, 6],
    ]
    assert (
        rows("frequent")[0] >= len(inputs.shifts)
        and inputs.shifts[rows("London")].any()
    )


@pytest.mark.slow
def test_a_sentence_of_650_tokens_trains(tmp_path):
    settings = tiny_flags(tmp_path, epochs=1)
    (tmp_path / "corpus/train.txt").write_text("[Ada Lovelace] ran and ran " * 130)
    assert train(tmp_path / "run", **settings)["history"][0]["loss"] > 0


def test_recipes_and_methods_set_the_papers_widths():
    assert recipe_settings().config == Config() and not Config().toll
    assert recipe_settings(recipe="compact").config.toll
    assert recipe_settings(adversarial=True, target="t").recipe == "compact"
    at_bdry = recipe_settings(adversarial=True, target="t", recipe="paper").config
    assert (at_bdry.hidden, at_bdry.encoder_layers) == (128, 3)
    assert recipe_settings(adapt=True, target="t").recipe == "compact"


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--epochs 0", "--epochs must be at least 1"),
        ("--dropout nan", "--dropout must be"),
        ("--adversarial", "--target"),
        ("--data nowhere", "no such file"),
        ("--device tpu9", "not available"),
        ("--init nowhere", "no model here"),
        ("--init bundled --hidden 3", "fixed by the model"),
        ("--hiden 3", "unrecognized"),
    ],
)
def test_a_mistake_ends_in_one_line(tmp_path, capsys, flags, message):
    common = [
        "--data",
        str(tiny_corpus(tmp_path / "c")),
        "--out",
        str(tmp_path / "run"),
    ]
    with pytest.raises(SystemExit) as exit:
        main([*common, *flags.split()])
    assert exit.value.code and message in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("damage", ["newer", "json", "cut", "flipped", "missing"])
def test_a_damaged_or_newer_model_is_refused(memorised, tmp_path, damage):
    folder = shutil.copytree(memorised, tmp_path / "model")
    tensors = bytearray((folder / "model.pt").read_bytes())
    if damage == "newer":
        (folder / "model.json").write_text(json.dumps({"format": 99}))
    elif damage == "json":
        (folder / "model.json").write_text("{")
    elif damage == "missing":
        (folder / "model.pt").unlink()
    else:
        tensors[len(tensors) // 2] ^= 1
        (folder / "model.pt").write_bytes(tensors[: -99 if damage == "cut" else None])
    message = {"newer": "upgrade", "missing": "is missing"}.get(damage, "damaged")
    with pytest.raises(ValueError, match=message):
        Detector.load(folder)


@pytest.mark.parametrize("vectors, width", [("none", 100), ("bundled", 288)])
def test_a_new_model_works_with_torchs_own_adam_and_clipping(vectors, width):
    text = load_splits(["sample/news"]).train[:8]
    model = new_model(text, vectors=vectors, hidden=8, decoder_layers=1, seed=1).eval()
    adam, batch = torch.optim.Adam(model.parameters(), 0.01), model.inputs.batch(text)
    (before := model.loss(batch)).backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 5)
    adam.step()
    assert model.loss(batch) < before and model.inputs.vectors.size(1) == width


def test_a_vocabulary_does_not_spell_out_the_training_text(tmp_path):
    secret = Sentence("zed owes the bank millions".split())
    save_model(new_model([secret] * 2, vectors="none", hidden=4), tmp_path)
    words = json.loads((tmp_path / "model.json").read_text())["vocabulary"]["words"]
    assert words == sorted(secret.tokens)


@pytest.mark.parametrize("has_logging", [False, True])
def test_train_prints_its_table_unless_the_program_has_set_up_logging(
    tmp_path, capsys, monkeypatch, has_logging
):
    log = logging.getLogger("bdrybot")
    monkeypatch.setattr(log, "propagate", has_logging)  # to pytest's handlers
    train(tmp_path / "run", **tiny_flags(tmp_path))
    printed = capsys.readouterr()
    assert printed.err.count("dev F1  seconds\n") == (not has_logging)
    assert not printed.out and not log.handlers
