"""--precision: only the training step's forward pass is rounded."""

import os

import pytest
import torch
from cases import tiny_flags, weights

from bdry import BdryBot
from experiments.baselines.neural import bilstm_crf
from support.system import machine
from support.system.machine import choose_precision, cpu_has_bfloat16
from support.training import open_run
from train import train


@pytest.mark.parametrize("feature", ["avx512_bf16", "amx_bf16", "avx512_f"])
@pytest.mark.parametrize("torch_can_say", [True, False])
def test_bfloat16_is_the_default_only_on_a_cpu_that_has_it(
    monkeypatch, feature, torch_can_say
):
    monkeypatch.setattr(machine, "cpu_has_bfloat16", cpu_has_bfloat16)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    if torch_can_say:
        has = {"avx512_bf16": False, feature: True}
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: has, raising=False)
    else:
        monkeypatch.setattr(machine, "cpuinfo", lambda: f"flags : sse {feature}")
    expected = "bfloat16" if "bf16" in feature else "float32"
    assert choose_precision(None, None, torch.device("cpu"), large=True) == expected
    assert choose_precision(None, None, torch.device("cuda"), large=True) == "float32"


@pytest.mark.parametrize(
    "flags, expected",
    [
        ({}, "bfloat16"),
        ({"bert": "any", "hidden": 8}, "bfloat16"),
        ({"hidden": 199}, "float32"),
        ({"init": "bundled"}, "float32"),
        ({"adversarial": True, "target": "sample/social"}, "float32"),
        ({"adapt": True, "target": "sample/social"}, "float32"),
    ],
)
def test_only_a_large_model_gets_bfloat16_by_default(
    monkeypatch, tmp_path, flags, expected
):
    monkeypatch.setattr(machine, "cpu_has_bfloat16", lambda: True)
    run = open_run(tmp_path, data="sample/news:dev", device="cpu", **flags)
    assert run.precision == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    "began, hidden, has, expected",
    [
        ("float32", 200, True, "float32"),
        ("bfloat16", 8, True, "bfloat16"),
        ("bfloat16", 8, False, "float32"),
    ],
)
def test_a_resumed_run_keeps_its_precision_unless_the_cpu_lacks_it(
    monkeypatch, tmp_path, began, hidden, has, expected
):
    flags = tiny_flags(tmp_path, epochs=1, hidden=hidden, encoder_layers=1)
    train(tmp_path / "run", precision=began, **flags)
    monkeypatch.setattr(machine, "cpu_has_bfloat16", lambda: has)
    assert open_run(tmp_path / "run", resume=True, device="cpu").precision == expected


def test_bfloat16_on_a_cpu_that_lacks_it_is_said_to_be_slow(tmp_path, caplog):
    open_run(tmp_path / "run", device="cpu", **tiny_flags(tmp_path))
    assert "slower" not in caplog.text
    open_run(tmp_path / "run", device="cpu", precision="bfloat16", data="sample/news")
    assert "seven times slower" in caplog.text


def test_training_from_python_caps_the_caches_of_kernels(tmp_path, monkeypatch):
    monkeypatch.delenv("LRU_CACHE_CAPACITY", raising=False)
    monkeypatch.setenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "7")
    train(tmp_path / "run", **tiny_flags(tmp_path, epochs=1))
    assert os.environ["LRU_CACHE_CAPACITY"] == "64"
    assert os.environ["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] == "7"


def test_steps_are_rounded_and_scoring_and_weights_are_not(tmp_path):
    seen = set()

    class Watched(BdryBot):
        def log_p_of_ends(self, starts, d, batch, h, G1h):
            seen.add((self.training, G1h.dtype))
            return super().log_p_of_ends(starts, d, batch, h, G1h)

    flags = tiny_flags(tmp_path, epochs=1, precision="bfloat16")
    train(tmp_path / "run", make=Watched, **flags)
    assert seen == {(True, torch.bfloat16), (False, torch.float32)}
    assert torch.load(tmp_path / "run/model.pt")["pointer.v"].dtype == torch.float32


@pytest.mark.parametrize(
    "more", [{}, {"make": bilstm_crf}, {"adversarial": True, "target": "sample/social"}]
)
def test_the_loss_in_bfloat16_is_near_that_in_float32(tmp_path, more):
    if "make" in more and not cpu_has_bfloat16():
        pytest.skip("torch's LSTM cannot emulate bfloat16 on every CPU")
    flags = tiny_flags(tmp_path, epochs=1, **more)
    full, rounded = (
        train(tmp_path / name, precision=name, **flags)["history"][0]["loss"]
        for name in ("float32", "bfloat16")
    )
    assert rounded != full and rounded == pytest.approx(full, rel=0.1)


@pytest.mark.slow
def test_a_run_resumes_to_the_same_weights_or_in_the_other_precision(tmp_path):
    flags = tiny_flags(tmp_path, precision="bfloat16")
    train(tmp_path / "whole", **flags)
    train(out := tmp_path / "broken", **flags | {"epochs": 1})
    train(out, resume=True, **flags)
    assert weights(out) == weights(tmp_path / "whole")
    record = train(out, resume=True, epochs=4, precision="float32")
    used = [epoch["precision"] for epoch in record["history"]]
    assert used == ["bfloat16"] * 3 + ["float32"] and record["precision"] == "float32"
