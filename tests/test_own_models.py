"""A changed model is saved, loaded and shipped, and never passes for the stock one."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from cases import ROOT, WORDS, random_model, tiny_settings
from torch import nn

import bdry
from at_bdry import Adversary
from data import Sentence, teacher_steps
from detect import Detector
from experiments.baselines.neural import bilstm_softmax
from support.models.folder import read_arrays
from support.models.forward import NumpyBdryBot
from train import Settings, load_model, main, new_model, predict, save_model, train

TEXT = [Sentence(WORDS, [(0, 0), (3, 5)])]
NEWS = (ROOT / "support/sample/unseen.txt").read_text("utf-8")
NO_TORCH = "import runpy, sys; sys.modules['torch'] = None; del sys.argv[0]; "
NO_TORCH += "runpy.run_path(sys.argv[0], run_name='__main__')"


class DotPointer(bdry.Pointer):
    def score_ends(self, G1h, G2d):
        return G2d @ G1h.mT


class DotBot(bdry.BdryBot):
    def __init__(self, config, inputs):
        super().__init__(config, inputs)
        self.pointer = DotPointer(2 * config.hidden)


class WithMore(bdry.BdryBot):
    def __init__(self, config, inputs):
        super().__init__(config, inputs)
        self.more = nn.Linear(1, 1)


class Renamed(bdry.BdryBot):
    pass


def without_torch(*arguments):
    line = [sys.executable, "-c", NO_TORCH, *map(str, arguments)]
    return subprocess.run(line, cwd=ROOT, capture_output=True, text=True)


def on_numpy(folder):
    return isinstance(Detector.load(folder).active_model, NumpyBdryBot)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    main(
        [*"--init bundled --data sample/news:dev --epochs 1 --out".split(), str(folder)]
    )
    return folder


@pytest.mark.parametrize("make", [DotBot, WithMore, bilstm_softmax])
def test_another_classs_model_is_refused_without_make_and_whole_with_it(
    make, tmp_path, caplog
):
    save_model(model := random_model(make=make), str(tmp_path))
    for load in (load_model, Detector.load):
        with pytest.raises(ValueError, match=f"{type(model).__name__}.*make="):
            load(tmp_path)
    loaded = load_model(str(tmp_path), make), Detector.load(tmp_path, make=make).model
    assert [predict(m, TEXT) for m in loaded] == [predict(model, TEXT)] * 2
    assert not caplog.text


def test_a_class_that_answers_alike_loads_and_a_given_one_is_never_refused(
    tmp_path, caplog
):
    save_model(random_model(make=Renamed), tmp_path)
    assert type(load_model(tmp_path)) is bdry.BdryBot and not caplog.text
    save_model(random_model(make=DotBot), tmp_path)
    assert type(load_model(tmp_path, make=bdry.BdryBot)) is bdry.BdryBot


def test_an_edit_to_the_code_is_warned_of(tmp_path, monkeypatch, caplog):
    save_model(random_model(), tmp_path)
    monkeypatch.setattr(bdry.Pointer, "score_ends", DotPointer.score_ends)
    load_model(tmp_path)
    assert "the code has changed" in caplog.text


def test_a_run_of_another_class_is_not_resumed_as_the_stock_one(tmp_path):
    settings, out = tiny_settings(tmp_path, epochs=1), tmp_path / "run"
    train(settings, out, make=DotBot)
    with pytest.raises(ValueError, match="DotBot"):
        train(settings, out, resume=True)
    assert train(settings, out, resume=True, make=DotBot)["scores"]


@pytest.mark.parametrize("kind", [torch.float16, torch.float32, torch.float64])
def test_saving_leaves_the_model_and_the_random_numbers_alone(kind, tmp_path, caplog):
    model, state = random_model().to(kind).train(), torch.get_rng_state()
    model.pointer.eval()
    save_model(model, tmp_path)
    assert model.training and not model.pointer.training
    assert torch.equal(state, torch.get_rng_state())
    assert predict(load_model(tmp_path), TEXT) and not caplog.text


def test_loading_ignores_the_default_device(tuned):
    expected = predict(load_model(tuned), TEXT)
    with torch.device("meta"):
        assert predict(load_model(tuned), TEXT) == expected


def test_a_new_model_takes_a_class_and_every_field_of_config():
    config = bdry.Config(6, 1, 1, (2, 3), 40, 0.1, 5, 0.2, True, True)
    model = new_model(TEXT, make=DotBot, vectors="none", **vars(config))
    assert type(model) is DotBot and model.config == model.inputs.config == config


@pytest.mark.parametrize("data", ["a/b", Path("a/b"), [Path("a/b")], ("a/b",)])
def test_settings_take_one_corpus_as_it_is(data):
    assert Settings.of(data=data).data == ("a/b",)


def test_a_tuned_model_gives_the_same_mentions_without_torch(tuned):
    done = without_torch("detect.py", "--model", tuned, "--text", NEWS)
    found = [(m["start"], m["end"]) for m in json.loads(done.stdout)["mentions"]]
    for detector in (Detector.load(tuned), Detector(Detector.load(tuned).model)):
        assert found == [(m.start, m.end) for m in detector.detect(NEWS)] != []


def test_numpy_reads_the_tensors_that_torch_wrote_and_nothing_else(tmp_path):
    table = torch.arange(12.0).view(3, 4)
    tensors = {"a": table.T[1:], "b": table.half(), "c": torch.zeros(0, 2)}
    torch.save(tensors, tmp_path / "model.pt")
    assert {k: a.tolist() for k, a in read_arrays(tmp_path).items()} == {
        k: tensor.tolist() for k, tensor in tensors.items()
    }
    torch.save({"a": Path("no tensor")}, tmp_path / "model.pt")
    with pytest.raises(KeyError):
        read_arrays(tmp_path)


def test_an_edit_to_model_pt_takes_effect(tuned, tmp_path):
    folder = shutil.copytree(tuned, tmp_path / "model")
    shutil.copy(ROOT / "support/bundled/model.npz", folder)
    tensors = torch.load(folder / "model.pt")
    tensors["pointer.v"] *= -1
    torch.save(tensors, folder / "model.pt")
    assert Detector.load(folder).detect(NEWS) != Detector.load(tuned).detect(NEWS)


def test_an_edited_model_never_runs_on_the_stock_equations(tmp_path, monkeypatch):
    save_model(load_model("bundled", Renamed), tmp_path)
    assert on_numpy(tmp_path)
    model = load_model("bundled")
    monkeypatch.setattr(bdry.Pointer, "score_ends", DotPointer.score_ends)
    save_model(model, tmp_path)
    assert not on_numpy(tmp_path) and on_numpy("bundled")


@pytest.mark.parametrize(
    "line", ["train.py --help", "detect.py --text Oslo --model tests/format2"]
)
def test_without_torch_a_command_says_so_in_one_line(line):
    done = without_torch(*line.split())
    [message] = done.stderr.splitlines()
    assert done.returncode == 1 and "pip install torch" in message


@pytest.mark.parametrize(
    "spans", [[(0, 2), (2, 3)], [(0, 2), (0, 1)], [(1, 3, "ORG")], [(3, 1)], [(9, 10)]]
)
def test_the_teacher_refuses_spans_that_it_cannot_teach(spans):
    with pytest.raises(ValueError, match=r"a span is \(first, last\)"):
        teacher_steps(Sentence(WORDS, spans))


def test_the_teacher_takes_spans_in_any_order_and_as_lists():
    steps = teacher_steps(Sentence(WORDS, [[3, 5], (0, 0), (0, 0)]))
    assert steps == teacher_steps(TEXT[0])


def test_an_unknown_alignment_is_refused():
    with pytest.raises(ValueError, match="literal.*'Both'"):
        Adversary(8, TEXT, 1.0, "Both")
