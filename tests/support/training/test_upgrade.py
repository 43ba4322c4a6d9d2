"""A run that an earlier release began goes on with the sentences that it had."""

import io
import json
import os
import subprocess
import sys
import tarfile

import pytest
from cases import ROOT, TINY, weights

from data import Sentence, read_corpus
from support.datasets.splits import Splits, hash_of
from support.training.upgrade import deal_tenth
from train import train

VERSION_4, VERSION_5, VERSION_6, VERSION_7 = "186e59a", "14e93c7", "b82ed4e", "71e84c6"


def run_release(commit, folder, *runs):
    """train.py of that commit, with each of these lines of flags."""
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "release", filter="data")
    code = "import sys, train; [train.main(flags.split()) for flags in sys.argv[1:]]"
    environment = os.environ | {"PYTHONPATH": str(folder / "release")}
    command = [sys.executable, "-c", code, *runs]
    subprocess.run(command, cwd=folder, env=environment, check=True)


def losses(folder):
    history = json.loads((folder / "metrics.json").read_bytes())["history"]
    return [epoch["loss"] for epoch in history]


def resume_beside_whole_runs(commit, folder, kinds):
    """Each kind of run, begun by that release, ends as it would have ended there."""
    runs = [
        f"{flags} --epochs {epochs} --out {name}-{epochs}"
        for name, flags in kinds.items()
        for epochs in (1, 3)
    ]
    run_release(commit, folder, *runs)
    for name in kinds:
        for epochs in (2, 3):
            train(folder / f"{name}-1", resume=True, epochs=epochs)
        assert weights(folder / f"{name}-1") == weights(folder / f"{name}-3")
    return [(losses(folder / f"{n}-1"), losses(folder / f"{n}-3")) for n in kinds]


def test_the_earlier_tenth_is_dealt_as_it_was():
    corpus = Splits([Sentence([str(i)], [(0, 0)] * (i % 3 > 0)) for i in range(40)])
    deal_tenth(corpus, copies_together=True)
    assert [s.tokens[0] for s in corpus.dev] == ["2", "8", "9", "20"]


@pytest.mark.slow
def test_a_run_of_version_5_resumes_to_the_weights_that_it_would_have_had(tmp_path):
    (tmp_path / "a.txt").write_bytes(
        (ROOT / "support/sample/news/dev.txt").read_bytes()
    )
    kinds = {
        "new": "--data a.txt --recipe compact --hidden 8 --patience 3",
        "tuned": "--data a.txt --init bundled",
    }
    pairs = resume_beside_whole_runs(VERSION_5, tmp_path, kinds)
    assert all(resumed == whole for resumed, whole in pairs)


@pytest.mark.slow
def test_a_run_of_version_4_keeps_its_split_and_its_sentences(tmp_path, caplog):
    labels = TINY * 4 + "[Ada] left . " * 50 + "\nhe wrote [sic] .\n"
    (data := tmp_path / "a.txt").write_text(labels)
    run_release(VERSION_4, tmp_path, "--data a.txt --hidden 4 --epochs 1 --out run")
    data.write_text(labels + "one [More] line\n")
    with pytest.raises(ValueError, match="data changed"):
        train(tmp_path / "run", resume=True)
    data.write_text(labels)
    for epochs in (2, 3):
        record = train(tmp_path / "run", resume=True, epochs=epochs)
    assert len({epoch["dev"]["gold"] for epoch in record["history"]}) == 1
    assert len(record["history"]) == 3 and "differently" not in caplog.text


@pytest.mark.slow
def test_a_run_of_version_6_keeps_its_copies_and_its_partial_labels(tmp_path, caplog):
    thirty = "".join(f"[Ada] won {i} games in Oslo\n" for i in range(30))
    (tmp_path / "a.txt").write_text(thirty * 17)
    (tmp_path / "b.txt").write_text(thirty)
    kinds = {
        "copies": "--data a.txt --init bundled --no-partial --batch-size 64",
        "partial": "--data b.txt --init bundled --partial",
    }
    pairs = resume_beside_whole_runs(VERSION_6, tmp_path, kinds)
    assert all(resumed == whole for resumed, whole in pairs)
    assert "differently" not in caplog.text


@pytest.mark.slow
def test_a_run_of_version_7_keeps_its_dev_set_and_loses_its_plain_hashes(
    tmp_path, caplog
):
    seen = (ROOT / "experiments/bundle/written.txt").read_text("utf-8")
    thirty = "".join(f"[Ada] won {i} games in Oslo\n" for i in range(30))
    (folder := tmp_path / "a").mkdir()
    (folder / "train.txt").write_text(thirty)
    (folder / "dev.txt").write_text(TINY * 3 + seen, "utf-8")
    (folder / "test.txt").write_text("[Bo] left\n" * 3 + seen, "utf-8")
    (tmp_path / "b.txt").write_text(seen + thirty.replace("won", "lost") * 2, "utf-8")
    more = "".join(f"[Bo] lost {i} games\n" for i in range(200))
    (tmp_path / "c.txt").write_text(more)
    flags = "--init bundled --precision float32 --batch-size 64"
    kinds = {
        "given": f"--data a {flags} --partial",
        "tenth": f"--data b.txt c.txt {flags} --no-partial",
    }
    pairs = resume_beside_whole_runs(VERSION_7, tmp_path, kinds)
    assert all(resumed == whole for resumed, whole in pairs)
    assert "differently" not in caplog.text
    saved = "".join(path.read_text() for path in tmp_path.glob("*-1/*.json"))
    assert not any(hash_of(s) in saved for s in read_corpus(folder / "dev.txt"))
