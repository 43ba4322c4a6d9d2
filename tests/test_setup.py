"""The Makefile's set-up, with a script in Python's place that installs nothing."""

import shutil
import subprocess
import sys

import pytest
from cases import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")
SCRIPT = """#!/bin/sh
echo "$*" >> calls
case "$*" in
  *version_info*) exec {python} -c "import sys; sys.version_info = {version}; $2" ;;
  *"-m venv"*) mkdir -p .venv/bin; cp "$0" .venv/bin/python ;;
  *"import pathlib, torch"*|*torch==*) exit 1 ;;
esac
"""


def set_up(folder, version):
    (python := folder / "python").write_text(
        SCRIPT.format(python=sys.executable, version=version)
    )
    python.chmod(0o755)
    command = ["make", "-f", ROOT / "Makefile", ".venv/ready", f"PYTHON={python}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_set_up_begins_afresh_and_falls_back_to_any_torch_aloud(tmp_path):
    assert set_up(tmp_path, (3, 15)).returncode == 0
    calls = (tmp_path / "calls").read_text().splitlines()
    assert "-m venv --clear .venv" in calls
    assert "-m pip install --disable-pip-version-check torch>=2.4" in calls


def test_too_old_a_python_is_named_before_anything_is_made(tmp_path):
    assert "needs Python 3.10 or later" in set_up(tmp_path, (3, 9)).stderr
    assert not (tmp_path / ".venv").exists()
