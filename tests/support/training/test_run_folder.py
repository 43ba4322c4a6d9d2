"""A run's folder fails safely, and its record says what was done."""

import errno
import io
import subprocess
import sys
from pathlib import Path

import pytest
from cases import ROOT, tiny_corpus, tiny_flags, weights

from data import Sentence
from support.training.resolve import recipe_settings
from support.training.run import commit, read_record
from train import main, train

SMALL = "--recipe compact --hidden 8 --epochs 1".split()


def last_line(capsys, *flags):
    with pytest.raises(SystemExit, match="1"):
        main([str(flag) for flag in flags])
    return capsys.readouterr().err.splitlines()[-1]


def test_a_second_run_is_refused_while_the_first_has_the_folder(tmp_path):
    settings, out = tiny_flags(tmp_path, epochs=1), tmp_path / "run"

    def sample_epoch(*_):
        for resume in (False, True):
            with pytest.raises(ValueError, match="in use"):
                train(out, resume=resume, **settings)
        return [Sentence(["a"])]

    assert train(out, sample_epoch=sample_epoch, **settings)["history"]


def test_a_killed_run_leaves_no_lock(tmp_path):
    hold = "with locked(Path(sys.argv[1])): print(flush=True); input()"
    code = f"import sys; from support.system.files import *\n{hold}"
    command, out = [sys.executable, "-c", code], tmp_path / "run"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, out], cwd=ROOT, **pipes) as other:
        other.stdout.readline()
        with pytest.raises(ValueError, match="in use"):
            train(out, **tiny_flags(tmp_path, epochs=1))
        other.kill()
    assert train(out, **tiny_flags(tmp_path, epochs=1))["history"]


def test_a_checkpoint_with_a_zeroed_block_is_refused(tmp_path):
    train(out := tmp_path / "run", **tiny_flags(tmp_path, epochs=1))
    content = bytearray((out / "checkpoint.pt").read_bytes())
    content[30_000:34_096] = bytes(4096)
    (out / "checkpoint.pt").write_bytes(content)
    with pytest.raises(ValueError, match="checkpoint.pt is damaged"):
        train(out, resume=True, **tiny_flags(tmp_path, epochs=2))


def test_a_users_partial_file_is_not_ours_to_delete(tmp_path):
    (out := tmp_path / "run").mkdir()
    (out / "video.mp4.part").write_text("mine")
    with pytest.raises(ValueError, match="not empty"):
        train(out, **tiny_flags(tmp_path))
    assert (out / "video.mp4.part").read_text() == "mine"


def test_resuming_a_mistyped_folder_starts_nothing(tmp_path, capsys):
    assert "no run here" in last_line(capsys, "--resume", "--out", tmp_path / "typo")
    assert not (tmp_path / "typo").exists()


def test_a_run_with_relative_paths_resumes_from_elsewhere(
    tmp_path, monkeypatch, caplog
):
    tiny_corpus(tmp_path / "corpus")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    main(
        [
            *SMALL,
            *"--data corpus --adversarial --target corpus:dev --out=~/run".split(),
            "--domain-weight=1",
        ]
    )
    assert "--alignment literal --recipe paper gives the published" in caplog.text
    monkeypatch.chdir(tmp_path / "corpus")
    main("--resume --out ../run --epochs 2".split())
    assert len(read_record(tmp_path / "run")["history"]) == 2
    assert "schedule spanned 1 epochs and now spans 2" in caplog.text


def test_a_full_disk_ends_in_one_line_and_keeps_the_model(
    tmp_path, monkeypatch, capsys
):
    train(out := tmp_path / "run", **tiny_flags(tmp_path, epochs=1))
    before, usual = weights(out), Path.open

    class Full(io.FileIO):
        def write(self, data):
            if self.tell() > 1000:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    def opening(path, *args, **kwargs):
        return Full(path, "w") if ".pt." in path.name else usual(path, *args, **kwargs)

    monkeypatch.setattr(Path, "open", opening)
    assert "No space left" in last_line(capsys, "--resume", "--out", out, "--epochs", 2)
    assert weights(out) == before


def test_a_model_too_large_for_memory_ends_in_one_line(tmp_path, capsys):
    flags = "--data", tiny_corpus(tmp_path / "c"), "--out", tmp_path / "run"
    assert "out of memory" in last_line(capsys, *flags, "--hidden", 10**12)


@pytest.mark.slow
def test_adapting_the_bundled_model_needs_no_corpus(tmp_path, capsys):
    flags = "--adapt --init bundled --target sample/social --rounds 2 --out".split()
    main([*flags, str(tmp_path / "run")])
    _, line = capsys.readouterr().out.splitlines()
    assert "before: F1" in line and "the test set of sample/social" in line
    assert not (tmp_path / "cache").exists()


@pytest.mark.slow
def test_an_adaptation_resumes_with_the_rounds_that_it_began_with(tmp_path):
    adapt, out = dict(adapt=True, target="sample/social", epochs=1), tmp_path / "run"
    train(out, **tiny_flags(tmp_path, **adapt, rounds=3))
    settings = tiny_flags(tmp_path, **adapt)
    assert recipe_settings(**settings).rounds == 5
    assert len(train(out, resume=True, **settings)["history"]) == 3
    with pytest.raises(ValueError, match="--rounds 3"):
        train(out, resume=True, **tiny_flags(tmp_path, **adapt, rounds=5))


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a clone")
def test_a_run_records_the_commit():
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True)
    assert head[:12] in commit()


@pytest.mark.parametrize("part", ["train", "dev"])
def test_a_change_to_either_file_is_refused_on_resuming(tmp_path, part):
    settings = tiny_flags(tmp_path, epochs=1)
    train(tmp_path / "run", **settings)
    with (tmp_path / f"corpus/{part}.txt").open("a") as file:
        file.write("one [More] line\n")
    with pytest.raises(ValueError, match="data changed"):
        train(tmp_path / "run", resume=True, **settings)


@pytest.mark.slow
def test_a_tuning_run_killed_at_any_write_resumes_with_its_flags(tmp_path, monkeypatch):
    flags = (
        f"--init {ROOT}/tests/format2 --epochs 2 --learning-rate 0.01 --batch-size 3"
    )
    flags = [*flags.split(), "--data", str(tiny_corpus(tmp_path / "corpus"))]
    writes = []
    monkeypatch.setattr("os.fsync", writes.append)
    main([*flags, "--out", str(tmp_path / "whole")])
    whole = read_record(tmp_path / "whole")
    for kill in range(1, len(writes)):
        out, left = tmp_path / str(kill), [0] * kill
        monkeypatch.setattr("os.fsync", lambda _, left=left: left.pop())
        with pytest.raises(IndexError):
            main([*flags, "--out", str(out)])
        monkeypatch.setattr("os.fsync", int)
        main(["--resume", "--out", str(out)])
        assert read_record(out)["settings"] == whole["settings"]
        assert weights(out) == weights(tmp_path / "whole")


def test_a_run_that_never_trained_may_be_resumed_with_a_mended_flag(tmp_path, capsys):
    flags = ["--resume", "--out", str(tmp_path / "run")]
    last_line(capsys, *flags, *SMALL, "--data", "sample/news:dev", "--vectors", "gone")
    main([*flags, "--vectors", "none"])
    assert read_record(tmp_path / "run")["model"]["hidden"] == 8
