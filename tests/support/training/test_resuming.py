"""A run resumes with the data that it had, or not at all."""

import json
import shutil

import pytest
from cases import ROOT, TINY, tiny_flags

import train
from support.models.folder import BUNDLED
from support.training.run import read_record


def rewrite_record(folder, change):
    change(record := json.loads((folder / "metrics.json").read_text()))
    (folder / "metrics.json").write_text(json.dumps(record))


def test_unchanged_files_resume_though_their_tokens_differ(tmp_path, caplog):
    flags, out = tiny_flags(tmp_path, epochs=1), tmp_path / "run"
    train.train(out, **flags)
    rewrite_record(
        out, lambda r: r["fingerprints"]["dev set"].update(sentences="other")
    )
    train.train(out, resume=True)
    assert "the files are unchanged" in caplog.text
    (tmp_path / "corpus/train.txt").write_text(TINY, newline="\r\n")
    assert train.train(out, resume=True)["scores"]


def test_a_changed_test_set_and_moved_lines_are_refused(tmp_path):
    train.train(out := tmp_path / "run", **tiny_flags(tmp_path, epochs=1))
    tested = (tmp_path / "corpus/test.txt").read_text()
    (tmp_path / "corpus/test.txt").write_text(tested + "one [More] line\n")
    with pytest.raises(ValueError, match=r"data changed .*\(the test set\)"):
        train.train(out, resume=True)
    (tmp_path / "corpus/test.txt").write_text(tested)
    first, *rest = (tmp_path / "corpus/dev.txt").read_text().splitlines(keepends=True)
    (tmp_path / "corpus/train.txt").write_text(TINY + first)
    (tmp_path / "corpus/dev.txt").write_text("".join(rest))
    with pytest.raises(ValueError, match="the training set, the dev set"):
        train.train(out, resume=True)


def test_a_changed_test_set_of_the_target_is_refused(tmp_path):
    target = shutil.copytree(ROOT / "support/sample/social", tmp_path / "posts")
    flags = tiny_flags(tmp_path, epochs=1, adversarial=True, target=target)
    train.train(tmp_path / "run", **flags)
    (target / "test.txt").write_text("one [Other] line\n")
    with pytest.raises(ValueError, match=r"data changed .*\(the target's test set\)"):
        train.train(tmp_path / "run", resume=True)


def test_other_vectors_are_refused_and_moved_ones_leave_the_record_true(tmp_path):
    used, other, moved = (tmp_path / name / "v.txt" for name in "abc")
    for path, line in {used: "ada 1 2\n", other: "ada 3 4\n"}.items():
        path.parent.mkdir()
        path.write_text(line)
    train.train(out := tmp_path / "run", **tiny_flags(tmp_path, epochs=1, vectors=used))
    with pytest.raises(ValueError, match="was trained with --vectors .*a.v.txt"):
        train.train(out, resume=True, vectors=other)
    shutil.copytree(used.parent, moved.parent)
    copied = train.train(out, resume=True, vectors=moved, epochs=2)
    used.unlink()
    gone = train.train(out, resume=True, vectors=moved, epochs=3)
    assert copied["settings"]["vectors"] == gone["settings"]["vectors"] == str(used)


def test_data_that_has_moved_may_be_given_again(tmp_path):
    train.train(out := tmp_path / "run", **tiny_flags(tmp_path, epochs=1))
    moved = (tmp_path / "corpus").rename(tmp_path / "moved")
    record = train.train(out, resume=True, data=moved, epochs=2)
    assert record["settings"]["data"] == (str(moved),) and len(record["history"]) == 2


@pytest.mark.slow
def test_tuning_resumes_alike_after_the_bundled_model_is_replaced(
    tmp_path, monkeypatch
):
    (few := tmp_path / "few.txt").write_text(
        "[Zorbex] hired Ada in Oslo .\n" * 3 + "[Zorbex] won .\n"
    )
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


@pytest.mark.parametrize(
    "fault", ["CUDA out of memory", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED"]
)
@pytest.mark.parametrize("place", ["torch.optim.Adam.load_state_dict", "torch.load"])
def test_a_full_memory_is_not_called_damage(
    tmp_path, monkeypatch, capsys, fault, place
):
    def fail(*_, **__):
        raise RuntimeError(fault)

    train.train(out := tmp_path / "run", **tiny_flags(tmp_path, epochs=1))
    monkeypatch.setattr(place, fail)
    with pytest.raises(SystemExit):
        train.main(["--resume", "--out", str(out)])
    assert "error: out of memory" in capsys.readouterr().err
