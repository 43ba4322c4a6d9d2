"""--precision: only the training step's forward pass is rounded."""

import pytest
import torch
from cases import tiny_flags, weights

from bdry import BdryBot
from experiments.baselines.neural import bilstm_crf
from support.system import machine
from support.system.machine import choose_precision, cpu_has_bfloat16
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
    assert choose_precision(None, torch.device("cpu")) == expected
    assert choose_precision(None, torch.device("cuda")) == "float32"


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
    flags = tiny_flags(tmp_path, epochs=1, **more)
    full, rounded = (
        train(tmp_path / name, precision=name, **flags)["history"][0]["loss"]
        for name in ("float32", "bfloat16")
    )
    assert rounded != full and rounded == pytest.approx(full, rel=0.1)


def test_a_run_resumes_to_the_same_weights_or_in_the_other_precision(tmp_path):
    flags = tiny_flags(tmp_path, precision="bfloat16")
    train(tmp_path / "whole", **flags)
    train(out := tmp_path / "broken", **flags | {"epochs": 1})
    train(out, resume=True, **flags)
    assert weights(out) == weights(tmp_path / "whole")
    record = train(out, resume=True, epochs=4, precision="float32")
    used = [epoch["precision"] for epoch in record["history"]]
    assert used == ["bfloat16"] * 3 + ["float32"] and record["precision"] == "float32"
