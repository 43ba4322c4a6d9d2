"""Programs written against a release keep working, and its runs resume."""

import functools
import importlib
import json
import pickle
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from cases import ROOT, TINY, WORDS, random_model, tiny_settings
from torch.testing import assert_close

import at_bdry
import bdry
import train
from data import Sentence
from detect import Detector
from support.models.folder import BUNDLED
from support.training.run import read_record

ADA = "Ada Lovelace lived in London."
TEXT = [Sentence(WORDS, [(0, 0), (3, 5)]), Sentence(["the", "X"])]


@pytest.mark.parametrize("release", ["format1", "format2", "release3"])
def test_every_released_module_name_and_method_is_still_there(release):
    released = json.loads((ROOT / "tests" / release / "names.json").read_text())
    for path, names in released.items():
        module = importlib.import_module(path)
        for name in names:
            assert functools.reduce(getattr, name.split("."), module) is not None
    assert importlib.import_module("support.settings").Settings is train.Settings
    assert importlib.import_module("support").run.Run is train.Run
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("support.spans.never_there")


def test_pickled_detectors_of_every_release_give_the_answers_they_gave():
    detector, heat_map = pickle.loads((ROOT / "tests/format1/pickle").read_bytes())
    assert detector.detect_tokens([WORDS]) == [[(0, 0), (1, 8), (9, 9)]]
    assert detector.heat_map("Ada met X").starts == heat_map.starts
    detector, found = pickle.loads((ROOT / "tests/format2/pickle").read_bytes())
    assert detector.detect("Ada met X") == found != []
    saved = pickle.loads((ROOT / "tests/release3/pickle").read_bytes())
    detector, text, candidates, heat_map = saved
    assert detector.candidates(text, 0.5) == candidates
    assert detector.heat_map(text).starts == heat_map.starts


class ThreeArguments(bdry.Pointer):
    def forward(self, G1h, d, allowed):
        return super().forward(G1h, d, allowed)


class FourArguments(bdry.Pointer):
    def forward(self, G1h, d, allowed, cost):
        return super().forward(G1h, d, allowed, cost)


class PassesOnTheRest(bdry.Pointer):
    def forward(self, G1h, d, allowed, *rest):
        return super().forward(G1h, d, allowed, *rest)


class IgnoresKeywords(bdry.Pointer):
    def forward(self, G1h, d, allowed, **ignored):
        return super().forward(G1h, d, allowed)


class HasAnOption(bdry.Pointer):
    def forward(self, G1h, d, allowed, temperature=1.0):
        return super().forward(G1h, d / temperature, allowed)


class NamesTheToll(bdry.Pointer):
    def forward(self, G1h, d, allowed, toll="not handed over"):
        return super().forward(G1h, d, allowed, toll)


POINTERS = [ThreeArguments, FourArguments, PassesOnTheRest, IgnoresKeywords]


@pytest.mark.parametrize("kind", [*POINTERS, HasAnOption, NamesTheToll])
@pytest.mark.parametrize("toll, layers", [(False, 1), (True, 1), (True, 0)])
def test_a_subclass_of_pointer_gives_the_same_and_is_hooked(kind, toll, layers):
    model, calls = random_model(toll=toll, layers=layers), []
    batch = model.inputs.batch(TEXT)
    expected = model.loss(batch), model(batch)
    model.pointer.__class__ = kind
    model.pointer.register_forward_hook(lambda _, args, out: calls.append(len(args)))
    loss = model.loss(batch)
    assert calls == [3]
    assert_close((loss, model(batch)), expected)
    assert calls[1:] and loss.backward() is None


def test_the_pointers_mask_broadcasts():
    pointer, d = random_model().pointer, torch.randn(2, 3, 8)
    G1h, allowed = pointer.keys(torch.randn(2, 5, 8)), torch.rand(2, 1, 5) > 0.5
    assert_close(pointer(G1h, d, allowed), pointer(G1h, d, allowed.expand(2, 3, 5)))


def test_an_override_of_detect_many_changes_detect():
    class FirstOnly(Detector):
        def detect_many(self, texts):
            return (row[:1] for row in super().detect_many(texts))

    assert [m.text for m in FirstOnly.load().detect(ADA)] == ["Ada Lovelace"]


@pytest.mark.parametrize("threads", [False, True])
def test_an_override_of_detect_many_may_call_detect_and_applies_once(threads):
    class Reversed(Detector):
        def detect_many(self, texts):
            if threads:
                with ThreadPoolExecutor(1) as pool:
                    return [row[::-1] for row in pool.map(self.detect, texts)]
            return (self.detect(text.strip())[::-1] for text in texts)

    detector, plain = Reversed.load(), Detector.load().detect(ADA)
    assert list(detector.detect_many([ADA])) == [plain[::-1]]
    assert detector.detect(ADA) == plain


def test_a_step_of_the_optimiser_is_a_step_of_the_loop_at_its_pace():
    ours, theirs, rate = random_model(), random_model(), 0.1
    settings = train.Settings(learning_rate=rate / 2)
    torch.manual_seed(0)
    train.train_epoch(
        train.Optimiser(ours, settings, None), TEXT[:1], None, 2, random.Random(0)
    )
    optimiser = train.Optimiser(theirs, train.Settings(learning_rate=rate), None, 0.5)
    torch.manual_seed(0)
    optimiser.step(theirs.train().loss(theirs.inputs.batch(TEXT[:1])), 2.5)
    assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("adapt", [{}, {"adapt": True, "target": "sample/social:test"}])
def test_a_run_can_be_driven_by_hand(tmp_path, adapt):
    settings = tiny_settings(tmp_path, epochs=1, rounds=2, **adapt)
    run = train.Run(tmp_path / "run", settings, False)
    run.begin(TEXT, torch.device("cpu"))
    model = train.starting_model(run, TEXT, bdry.BdryBot, None)
    assert (tmp_path / "run/source/model.pt").exists() == bool(adapt)
    train.fit(model, lambda *_: TEXT, TEXT, run)
    run.finish(model, {"dev": train.final_score(model, TEXT)})
    assert read_record(run.folder)["scores"]["dev"]["gold"] == 2


def test_the_objective_takes_a_domain_loss_of_ones_own():
    model, adversary = random_model(), at_bdry.Adversary(8, TEXT, 1, "literal")
    batch, weight = model.inputs.batch(TEXT), model.encoder[0].gru.U_h
    ours = adversary.loss(model, batch, batch, 0.1)
    theirs = at_bdry.objective(
        model, batch, batch, at_bdry.ramp(0.1), adversary.domain_loss
    )
    assert_close(*(torch.autograd.grad(loss, weight) for loss in (ours, theirs)))


def test_a_thread_that_outlives_the_main_one_detects_on_either_pass():
    code = """
import threading, torch, detect
torch.set_num_threads(2)
def work(detector):
    threading.main_thread().join()
    print(len(detector.detect("In Oslo.")))
    print(len(detect.Detector(detector.model).detect("In Oslo.")))
threading.Thread(target=work, args=[detect.Detector.load()]).start()
"""
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=ROOT).split()
        == [b"1"] * 2
    )


def rewrite_record(folder, change):
    change(record := json.loads((folder / "metrics.json").read_text()))
    (folder / "metrics.json").write_text(json.dumps(record))


def test_unchanged_files_resume_though_their_tokens_differ(tmp_path, caplog):
    settings, out = tiny_settings(tmp_path, epochs=1), tmp_path / "run"
    train.train(settings, out)
    rewrite_record(out, lambda record: record.update(data_fingerprint="other tokens"))
    train.train(settings, out, resume=True)
    assert "the files are unchanged" in caplog.text
    (tmp_path / "corpus/train.txt").write_text(TINY, newline="\r\n")
    train.train(settings, out, resume=True)
    (tmp_path / "corpus/train.txt").write_text(TINY * 2)
    with pytest.raises(ValueError, match="data changed"):
        train.train(settings, out, resume=True)
    rewrite_record(out, lambda record: record.pop("files_fingerprint"))
    train.train(settings, out, resume=True)
    assert "does not record its files" in caplog.text


def test_tuning_resumes_alike_after_the_bundled_model_is_replaced(
    tmp_path, monkeypatch
):
    (few := tmp_path / "few.txt").write_text("[Zorbex] hired Ada in Oslo .\n" * 4)
    for name, epochs in dict(whole=2, run=1).items():
        flags = f"--init bundled --partial --epochs {epochs} --data".split()
        train.main([*flags, str(few), "--out", str(tmp_path / name)])
    other = shutil.copytree(ROOT / "tests/format1", tmp_path / BUNDLED.name)
    monkeypatch.setattr("support.models.folder.BUNDLED", other)
    train.main(["--resume", "--epochs", "2", "--out", str(tmp_path / "run")])
    whole, run = (read_record(tmp_path / name) for name in ("whole", "run"))
    assert (run["settings"], run["scores_before"]) == (
        whole["settings"],
        whole["scores_before"],
    )
    assert run["history"][1]["loss"] == whole["history"][1]["loss"]


@pytest.mark.parametrize(
    "field, value",
    [
        ("settings", []),
        ("history", "abc"),
        ("directory", 3),
        ("peak_memory_mb", "x"),
        ("scores_before", {"dev": 1}),
        ("settings", {"epochs": "2"}),
        ("settings", {"data": [1]}),
        ("settings", {"init": 5}),
    ],
)
def test_a_record_with_a_field_of_the_wrong_type_is_refused(
    tmp_path, capsys, field, value
):
    out = shutil.copytree(ROOT / "tests/format1-run/run", tmp_path / "run")
    rewrite_record(out, lambda record: record.update({field: value}))
    with pytest.raises(SystemExit, match="1"):
        train.main(["--resume", "--out", str(out)])
    assert "metrics.json: not a training run's record" in capsys.readouterr().err
