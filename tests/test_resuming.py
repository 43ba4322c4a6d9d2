"""A run resumes with the data that it had, or not at all."""

import json
import shutil

import pytest
from cases import ROOT, TINY, tiny_flags

import train
from support.models.folder import BUNDLED
from support.training.fingerprints import of_files, of_sentences
from support.training.run import read_record
from support.training.settings import Settings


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
    (tmp_path / "corpus/test.txt").write_text(TINY + "one [More] line\n")
    with pytest.raises(ValueError, match=r"data changed .*\(the test set\)"):
        train.train(out, resume=True)
    (tmp_path / "corpus/test.txt").write_text(TINY)
    first, *rest = TINY.splitlines(keepends=True)
    (tmp_path / "corpus/train.txt").write_text(TINY + first)
    (tmp_path / "corpus/dev.txt").write_text("".join(rest))
    with pytest.raises(ValueError, match="the training set, the dev set"):
        train.train(out, resume=True)


def test_an_earlier_releases_run_keeps_its_split_and_its_sentences(tmp_path, caplog):
    data = tmp_path / "labels.txt"
    long = "[Ada] left . " * 50
    data.write_text(TINY * 4 + f"{long}\nhe wrote [sic] .\n")
    flags = dict(data=data, hidden=4, epochs=1, recipe="compact")
    before = train.train(out := tmp_path / "run", **flags, screen_data=False)
    old = train.load_splits([data], screen=False)
    assert len(old.train + old.dev) == 26 and old.dev[0] in old.train

    def as_in_version_4(record):
        del record["fingerprints"], record["settings"]["screen_data"]
        record["data_fingerprint"] = of_sentences(old.train + old.dev)
        record["files_fingerprint"] = of_files([data], Settings())

    rewrite_record(out, as_in_version_4)
    data.write_text(data.read_text() + "one [More] line\n")
    with pytest.raises(ValueError, match="data changed"):
        train.train(out, resume=True)
    data.write_text(data.read_text().removesuffix("one [More] line\n"))
    for epochs in (2, 3):
        after = train.train(out, resume=True, epochs=epochs)
        assert after["fingerprints"] == before["fingerprints"]
    assert "differently" not in caplog.text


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
