"""A model of each released format must open, whole, in every later release."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from cases import ROOT, WORDS

import train
from detect import Detector
from support.training.run import read_record
from support.training.settings import Settings
from support.training.upgrade import upgrade_checkpoint


def test_a_model_of_format_1_gives_the_answers_it_gave_when_saved():
    [found] = Detector.load(ROOT / "tests/format1").score_tokens([WORDS])
    assert [m[:2] for m in found] == [(0, 0), (1, 8), (9, 9)]
    assert [m[2] for m in found] == pytest.approx([0.2621, 0.1322, 0.5765], abs=2e-4)


@pytest.mark.parametrize("flags", [[], ["--recipe", "compact"]])
def test_a_compact_run_of_format_1_resumes_without_the_toll(
    flags, tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/format1-run", tmp_path / "copy"))
    train.main(["--resume", "--out", "run", "--epochs", "2", *flags])
    record = json.loads(Path("run/metrics.json").read_text())
    assert record["settings"]["toll"] is False
    assert not Detector.load("run").model.config.toll
    assert record["history"][1]["loss"] < record["history"][0]["loss"]


def test_a_checkpoint_with_two_adams_goes_whole_into_one():
    folder = ROOT / "tests/format1-run/run"
    state = torch.load(folder / "checkpoint.pt", weights_only=True)
    old = state["optimiser"]
    dense = {i: dict(moments) for i, moments in old["dense"]["state"].items()}
    model = train.load_model(folder)
    settings = Settings(**read_record(folder)["settings"])
    learner = train.Learner(model, settings)
    learner.load_state_dict(upgrade_checkpoint(state, learner, settings)["learner"])
    tensors = [*learner.weights, *learner.average.parameters()]
    assert all(map(torch.equal, tensors, old["tensors"]))
    ours, _, vectors = learner.adam.param_groups
    assert vectors["weight_decay"] == 0 < ours["weight_decay"]
    pairs = [(model.inputs.shifts, old["sparse"]["state"][0])]
    pairs += [(weight, dense[i]) for i, weight in enumerate(ours["params"])]
    for weight, then in pairs:
        now = learner.adam.state[weight]
        assert now["step"] == then["step"] > 0
        assert all(torch.equal(now[k], then[k]) for k in ("exp_avg", "exp_avg_sq"))


def test_a_model_of_format_2_gives_the_answers_it_gave_when_saved():
    [found] = Detector.load(ROOT / "tests/format2").score_tokens([WORDS])
    assert [m[:2] for m in found] == [
        (0, 0),
        (1, 1),
        (2, 2),
        (3, 3),
        (4, 4),
        (5, 5),
        (6, 6),
        (7, 7),
        (8, 8),
        (9, 9),
    ]
    assert [m[2] for m in found] == pytest.approx(
        [0.561, 0.5206, 0.533, 0.5318, 0.5263, 0.5204, 0.5162, 0.5217, 0.5591, 0.6662],
        abs=2e-4,
    )
