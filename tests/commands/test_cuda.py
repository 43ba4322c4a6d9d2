"""The CUDA path, on the stand-in of fake_cuda.py and on a GPU if there is one."""

import random
from types import SimpleNamespace

import pytest
import torch
from cases import WORDS, gradients, random_model, tiny_flags
from fake_cuda import FakeCuda
from torch.testing import assert_close

import bdry
from at_bdry import Adversary
from data import Sentence, to_tensor
from detect import Detector
from support.models.tagger import predict
from support.system.machine import choose_device
from support.training.settings import Settings
from train import Learner, train, train_epoch

CORPUS = [Sentence(WORDS, [(0, 0), (3, 5)]), Sentence(["the", "X"])]


@pytest.fixture
def fake(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "a stand-in")
    monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: None)
    monkeypatch.setattr(torch, "save", without_mode(torch.save))
    with FakeCuda() as mode:
        yield mode


def without_mode(function):
    def plain(*args):
        with torch._C.DisableTorchFunction():
            return function(*args)

    return plain


@pytest.fixture(params=["fake", "real"])
def cuda(request):
    if request.param == "fake":
        request.getfixturevalue("fake")
    elif not torch.cuda.is_available():
        pytest.skip("needs a GPU")


def test_the_stand_in_refuses_mixed_devices(fake):
    assert (torch.ones(2).to("cuda") * 2).device.type == "cuda"
    with pytest.raises(RuntimeError, match="both"):
        torch.ones(2, device="cuda") + torch.ones(2)


@pytest.mark.parametrize("layers", [0, 2])
def test_cuda_agrees_with_the_cpu_and_so_do_its_updates(cuda, layers):
    results = []
    for device in ("cpu", "cuda"):
        model = random_model(toll=True, layers=layers).to(device)
        found = [m[:2] for row in predict(model, CORPUS) for m in row]
        learner = Learner(model, Settings(learning_rate=0.1))
        learner.set_rates(0)
        for sentence in CORPUS:
            learner.adam.zero_grad()
            model.loss(model.inputs.batch([sentence, CORPUS[1]])).backward()
            torch.nn.utils.clip_grad_norm_(learner.weights, 5)
            learner.adam.step()
        tensors = gradients(model) | {"shifts": model.inputs.shifts.detach()}
        results.append((found, {name: t.cpu() for name, t in tensors.items()}))
    assert_close(*results, atol=1e-2, rtol=1e-2)


@pytest.mark.slow
@pytest.mark.parametrize("method", [None, "adversarial", "adapt"])
def test_training_resuming_and_detection_run_on_cuda(cuda, tmp_path, method):
    changes = {method: True, "target": str(tmp_path / "corpus")} if method else {}
    settings = tiny_flags(tmp_path, epochs=1, batch_size=64, **changes)
    more = {"rounds": 2} if method == "adapt" else {"epochs": 2}
    settings |= more if method == "adapt" else {}
    train(tmp_path / "run", device="cuda", **settings)
    record = train(tmp_path / "run", resume=True, device="cuda", **settings | more)
    assert record["hardware"]["gpu"] and len(record["history"]) == 2
    here, there = (Detector.load(tmp_path / "run", device=d) for d in ("cpu", "cuda"))
    for call in (Detector.detect, Detector.candidates):
        assert call(here, "Ada met the Bank.") == call(there, "Ada met the Bank.")


def test_a_longer_epoch_waits_for_the_gpu_no_more_often(fake, monkeypatch):
    # torch's clipping sorts tensors by device in C++, which sees through the stand-in.
    monkeypatch.setattr("torch.nn.utils.clip_grad_norm_", lambda *_: None)
    model, settings = (
        random_model(toll=True).to("cuda"),
        Settings(batch_size=1, average=0.9),
    )
    adversary = Adversary(8, CORPUS, 1, "both").to("cuda")
    learner, counts = Learner(model, settings, adversary), []
    for times in (1, 1, 3):
        fake.waits.clear()
        train_epoch(learner, CORPUS * times, 0, random.Random(0))
        counts.append(list(fake.waits))
    assert counts[1] == counts[2] == ["item"] * 3


def test_mps_is_refused_where_torch_lacks_its_operations(monkeypatch):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.9.1"))
    with pytest.raises(ValueError, match="2.10 or later"):
        choose_device("mps")


def test_only_cuda_is_asked_to_copy_in_the_background(monkeypatch):
    class Spy:
        def to(self, device, non_blocking):
            return non_blocking

    monkeypatch.setattr(torch, "from_numpy", lambda array: array)
    assert [to_tensor(Spy(), torch.device(d)) for d in ("cuda", "mps")] == [True, False]


def test_a_gpu_that_torch_cannot_use_is_reported(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("shutil.which", lambda name: name)
    assert choose_device(None).type == "cpu" and "NVIDIA GPU" in caplog.text


@pytest.mark.parametrize(
    "cause, advice",
    [
        ("no kernel image is available", "another build of torch"),
        ("out of memory", "busy or full"),
        ("CUDA-capable device(s) is/are busy or unavailable", "busy or full"),
    ],
)
def test_a_gpu_that_fails_gives_way_to_the_cpu_unless_it_was_named(
    monkeypatch, caplog, cause, advice
):
    def zeros(size, device):
        raise RuntimeError(f"CUDA error: {cause}\nmore advice")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "zeros", zeros)
    assert choose_device(None).type == "cpu"
    assert cause in caplog.text and advice in caplog.text
    with pytest.raises(ValueError, match=f"not available .*{cause[:9]}"):
        choose_device("cuda")


def with_dropout(G1h, G2d):
    return torch.nn.functional.dropout(G1h[:, None] + G2d[:, :, None]).sum(-1)


def test_blocks_on_cuda_keep_their_random_state_but_only_for_gradients(
    cuda, monkeypatch
):
    asked = []

    def checkpoint(score, *tensors, use_reentrant, preserve_rng_state):
        asked.append(preserve_rng_state)
        return score(*tensors)

    monkeypatch.setattr(bdry, "MOST_VALUES", 0)
    monkeypatch.setattr(bdry, "checkpoint", checkpoint)
    G1h, G2d = torch.rand(1, 5, 4).to("cuda"), torch.rand(1, 9, 4).to("cuda")
    score = bdry.Pointer(4).to("cuda").score_ends
    with torch.no_grad():
        assert_close(bdry.in_blocks(score, G1h, G2d).cpu(), score(G1h, G2d).cpu())
    assert asked == []
    bdry.in_blocks(score, G1h, G2d)
    assert asked == [True, True]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_blocks_on_a_real_gpu_repeat_their_random_numbers(monkeypatch):
    monkeypatch.setattr(bdry, "MOST_VALUES", 0)
    G1h = torch.ones(1, 20, 4, device="cuda", requires_grad=True)
    u = bdry.in_blocks(with_dropout, G1h, torch.zeros(1, 19, 4, device="cuda"))
    u.sum().backward()
    assert_close(G1h.grad.sum(-1), u.sum(1))  # u is linear in G1h, which is all ones


def test_choosing_cuda_turns_off_the_kernels_that_need_a_c_compiler(fake, monkeypatch):
    native = SimpleNamespace(triton=SimpleNamespace(enabled=True))
    monkeypatch.setattr(torch.backends, "python_native", native, raising=False)
    choose_device("cpu")
    assert native.triton.enabled
    choose_device("cuda")
    assert not native.triton.enabled
