"""A changed model is saved, loaded and shipped, and never passes for the stock one."""

import json
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from cases import ROOT, WORDS, random_model, tiny_flags, weights
from torch import nn

import bdry
import detect
from data import Sentence
from detect import Detector
from experiments.baselines.neural import bilstm_softmax
from support import UserError
from support.models import identity
from support.models.folder import read_arrays
from support.models.forward import NumpyBdryBot
from support.models.identity import agree
from support.system.machine import full_precision
from support.training.resolve import recipe_settings
from train import load_model, main, new_model, predict, save_model, train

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


class Cautious(bdry.BdryBot):
    def decode(self, batch):
        return [[m for m in row if m[2] > 0.3] for row in super().decode(batch)]


def edit_json(folder, change):
    change(description := json.loads((folder / "model.json").read_text()))
    (folder / "model.json").write_text(json.dumps(description))


def edit_weights(folder, change):
    change(tensors := torch.load(folder / "model.pt"))
    torch.save(tensors, folder / "model.pt")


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


@pytest.mark.parametrize("make", [DotBot, WithMore, Cautious, bilstm_softmax])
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


def test_a_class_that_answers_and_decodes_alike_loads_as_any_other(tmp_path):
    save_model(random_model(make=Renamed), tmp_path)
    assert type(load_model(tmp_path)) is bdry.BdryBot
    assert type(load_model(tmp_path, Cautious)) is Cautious


@pytest.mark.parametrize(
    "saver, loader", [(DotBot, Renamed), (Renamed, DotBot), (Cautious, Renamed)]
)
def test_a_wrong_class_is_refused_unless_strict_is_off(saver, loader, tmp_path):
    save_model(random_model(make=saver), tmp_path)
    with pytest.raises(ValueError, match=f"{saver.__name__}.*strict=False"):
        load_model(tmp_path, loader)
    assert type(load_model(tmp_path, loader, strict=False)) is loader


def test_a_model_with_its_own_decode_is_refused_on_numpy_too(tmp_path):
    save_model(load_model("bundled", Cautious), tmp_path)
    done = without_torch("detect.py", "--model", tmp_path, "--text", "Oslo")
    assert done.returncode == 1 and "Cautious" in done.stderr


def test_the_bundled_model_takes_a_new_head_with_strict_off(tmp_path):
    with pytest.raises(ValueError, match="strict=False"):
        load_model("bundled", WithMore)
    model = load_model("bundled", WithMore, strict=False)
    assert predict(model, TEXT) == predict(load_model("bundled"), TEXT)


@pytest.mark.parametrize("start", [random_model, lambda: load_model("bundled")])
def test_a_model_of_an_edit_that_was_undone_is_refused(start, tmp_path, monkeypatch):
    model = start()
    with monkeypatch.context() as edited:
        edited.setattr(bdry.Pointer, "score_ends", DotPointer.score_ends)
        save_model(model, tmp_path)
    for load in (load_model, Detector.load):
        with pytest.raises(ValueError, match=f"{tmp_path.name}: the code .* changed"):
            load(tmp_path)


def test_the_bundled_model_is_refused_by_edited_code_but_runs_on_numpy(monkeypatch):
    monkeypatch.setattr(bdry.Pointer, "score_ends", DotPointer.score_ends)
    with pytest.raises(ValueError, match="the code .* changed"):
        load_model("bundled")
    assert Detector.load().detect("We flew to Oslo.")


def test_changed_weights_load_unless_the_model_has_no_checksum(tmp_path, caplog):
    save_model(random_model(), tmp_path)
    edit_weights(tmp_path, lambda tensors: tensors["pointer.v"].neg_())
    assert load_model(tmp_path) and not caplog.text
    edit_json(tmp_path, lambda description: description.pop("checksum"))
    with pytest.raises(ValueError, match="save it again"):
        load_model(tmp_path)
    save_model(load_model(tmp_path, strict=False), tmp_path)
    assert load_model(tmp_path)


def test_an_answer_without_the_ends_of_high_toll_still_agrees():
    whole = np.log([[0.6, 0.399, 0.001]]).tolist()
    pruned = [[*np.log([0.6 / 0.999, 0.399 / 0.999]), -99]]
    assert agree(whole, pruned) and not agree(np.log([[0.48, 0.32, 0.2]]), pruned)
    assert not agree(np.log([[0.6, 0.3989, 0.0011]]), whole)


def test_the_answer_is_computed_at_full_precision(monkeypatch, tmp_path):
    seen, forward = [], bdry.BdryBot.forward

    def watched(self, batch):
        matmul = getattr(torch.backends.mkldnn, "matmul", None)
        seen.append(getattr(matmul, "fp32_precision", None) or precision())
        return forward(self, batch)

    precision = torch.get_float32_matmul_precision
    monkeypatch.setattr(bdry.BdryBot, "forward", watched)
    torch.set_float32_matmul_precision("medium")
    try:
        save_model(load_model("bundled"), tmp_path)
        assert precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
    assert seen in (["ieee"] * 2, ["highest"] * 2)


@pytest.mark.skipif(torch.__version__ < "2.9", reason="it has only one setting")
def test_loading_leaves_the_programs_precision_as_it_was():
    backends = torch.backends
    matmuls = backends.cuda.matmul, backends.mkldnn.matmul
    try:
        for matmul in matmuls:
            matmul.fp32_precision = "none"
        backends.fp32_precision = "tf32"
        load_model("bundled")
        assert {matmul.fp32_precision for matmul in matmuls} == {"tf32"}
        backends.fp32_precision = "ieee"
        assert {matmul.fp32_precision for matmul in matmuls} == {"ieee"}
    finally:
        backends.fp32_precision = "none"


@pytest.mark.parametrize("damage", ["differ in size", "not finite"])
def test_damaged_weights_are_refused_on_either_pass(damage, tuned, tmp_path):
    folder = shutil.copytree(tuned, tmp_path / "model")
    if damage == "not finite":
        edit_weights(folder, lambda t: t["inputs.vectors"][-1].fill_(torch.nan))
    else:
        edit_json(folder, lambda description: description["vocabulary"]["words"].pop())
    for load in (identity.on_numpy, load_model):
        with pytest.raises(ValueError, match=f"damaged.*{damage}"):
            load(folder)


def test_a_model_saved_without_torchs_checksums_loads_on_either_pass(tmp_path):
    if not hasattr(torch.serialization, "set_crc32_options"):
        pytest.skip("this torch always writes them")
    torch.serialization.set_crc32_options(False)
    try:
        save_model(load_model("bundled"), tmp_path)
    finally:
        torch.serialization.set_crc32_options(True)
    assert on_numpy(tmp_path) and load_model(tmp_path)


def test_bundled_is_refused_where_a_folder_of_that_name_holds_a_model(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bundled").mkdir()
    assert on_numpy("bundled")
    save_model(random_model(), tmp_path / "bundled")
    with pytest.raises(ValueError, match=r"write \./bundled"):
        Detector.load("bundled")
    assert on_numpy(None) and not on_numpy("./bundled")


def test_a_loaded_model_trains_with_torchs_own_adam(tmp_path):
    save_model(random_model(), tmp_path)
    model = load_model(tmp_path)
    before = model.inputs.shifts.clone()
    model.loss(model.inputs.batch(TEXT)).backward()
    torch.optim.Adam(model.parameters()).step()
    assert not torch.equal(model.inputs.shifts, before)


def test_a_run_of_another_class_is_not_resumed_as_the_stock_one(tmp_path):
    settings, out = tiny_flags(tmp_path, epochs=1), tmp_path / "run"
    train(out, make=DotBot, **settings)
    with pytest.raises(ValueError, match="DotBot"):
        train(out, resume=True, **settings)
    record = train(out, resume=True, make=DotBot, **settings)
    assert record["scores"] and record["class"].endswith(".DotBot")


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
    assert recipe_settings(data=data).data == ("a/b",)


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


def test_without_torch_detection_says_so_in_one_line():
    done = without_torch("detect.py", "--text", "Oslo", "--model", "tests/format2")
    [message] = done.stderr.splitlines()
    assert done.returncode == 1 and "pip install torch" in message


class Mistyped(bdry.BdryBot):
    def __init__(self, config, inputs):
        super().__init__(config, inputs)
        self.more = Linaer(1, 1)  # noqa: F821


def test_a_bug_in_a_students_class_is_not_taken_for_damage(tmp_path, monkeypatch):
    save_model(random_model(), tmp_path)
    with pytest.raises(NameError):
        load_model(tmp_path, Mistyped)
    monkeypatch.setattr(bdry.Pointer, "keys", lambda self, h: self.G3(h))
    with pytest.raises(AttributeError, match="G3"):
        load_model(tmp_path)


def test_a_bug_in_the_equations_keeps_its_traceback_in_both_commands(
    tmp_path, monkeypatch
):
    def forward(self, x, lengths):
        B, N = x.shape

    monkeypatch.setattr(bdry.BiGRU, "forward", forward)
    with pytest.raises(ValueError, match="too many values"):
        main(["--data", "sample/news", "--hidden", "4", "--out", str(tmp_path)])
    with pytest.raises(ValueError, match="too many values"):
        detect.main(["--model", str(ROOT / "tests/format2"), "--text", "Oslo"])


@pytest.mark.parametrize("make", [bdry.BdryBot, Renamed])
def test_weights_that_do_not_fit_name_a_key_in_one_line(tmp_path, make):
    save_model(random_model(), tmp_path)
    edit_weights(tmp_path, lambda t: [t.pop("pointer.v"), t.pop("pointer.G1.weight")])
    with pytest.raises(UserError, match='do not fit .*"pointer.v" and others') as error:
        load_model(tmp_path, make)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "change",
    [
        lambda description: description["config"].update(hidden="4"),
        lambda description: description["config"].update(colour=1),
        lambda description: description["vocabulary"].pop("chars"),
        lambda description: description.update(answer="none"),
        lambda description: description.pop("bert"),
    ],
)
def test_a_description_of_the_wrong_shape_is_damage(tmp_path, change):
    save_model(random_model(), tmp_path)
    edit_json(tmp_path, change)
    with pytest.raises(UserError, match="damaged"):
        Detector.load(tmp_path)


class Normalised(bdry.BdryBot):
    def __init__(self, config, inputs):
        super().__init__(config, inputs)
        self.norm = nn.BatchNorm1d(2 * config.hidden)

    def encode(self, batch):
        x, h = super().encode(batch)
        return x, self.norm(h.mT).mT


def test_the_average_and_the_checkpoint_carry_a_students_buffers(tmp_path):
    train(tmp_path / "whole", make=Normalised, **tiny_flags(tmp_path, epochs=2))
    norm = load_model(tmp_path / "whole", Normalised).norm
    assert norm.num_batches_tracked == 6 and norm.running_mean.any()
    for epochs in (1, 2):
        flags = tiny_flags(tmp_path, epochs=epochs)
        train(tmp_path / "run", make=Normalised, resume=True, **flags)
    assert weights(tmp_path / "run") == weights(tmp_path / "whole")


def test_a_bug_in_forward_stops_the_saving_with_its_traceback(tmp_path):
    class Buggy(bdry.BdryBot):
        def forward(self, batch):
            return batch.wrods

    with pytest.raises(AttributeError, match="wrods"):
        save_model(random_model(make=Buggy), tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(torch.__version__ < "2.9", reason="it has only one setting")
def test_a_precision_set_for_all_of_mkldnn_is_lifted_and_put_back():
    mkldnn = torch.backends.mkldnn
    mkldnn.matmul.fp32_precision = "none"
    with mkldnn.flags(enabled=True, allow_tf32=None, fp32_precision="bf16"):
        with full_precision():
            assert mkldnn.matmul.fp32_precision == mkldnn.conv.fp32_precision == "ieee"
        assert mkldnn.matmul.fp32_precision == "bf16"
    assert mkldnn.matmul.fp32_precision == "none"


class Smoothed(bdry.BdryBot):
    def tag_loss(self, batch, x, h):
        return 0.9 * super().tag_loss(batch, x, h)


class Interrupted(bdry.BdryBot):
    def tag_loss(self, batch, x, h):
        raise KeyboardInterrupt


@pytest.mark.parametrize("make", [Smoothed, Interrupted])
def test_resuming_needs_the_recorded_class_even_if_its_outputs_are_the_same(
    tmp_path, make
):
    with suppress(KeyboardInterrupt):
        train(out := tmp_path / "run", make=make, **tiny_flags(tmp_path, epochs=1))
    for _ in range(2):  # the refusal leaves the record's class as it was
        with pytest.raises(ValueError, match=f"trained as .*{make.__name__}.*make="):
            train(out, resume=True, epochs=2)


def test_a_detector_runs_with_half_precision_weights():
    detector = Detector.load()
    detector.model.half()
    assert [m.text for m in detector.detect("We flew to Oslo.")] == ["Oslo"]
