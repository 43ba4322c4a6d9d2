"""The Makefile's set-up, with a script in Python's place that installs nothing."""

import shlex
import shutil
import subprocess
import sys

import pytest
from cases import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")
SCRIPT = """#!/bin/sh
echo "$*" >> calls
case "$*" in
  *"import site"*) echo .venv ;;
  -c*) exec {python} -S -c "{prelude}
$2" ;;
  *"-m venv"*) mkdir -p .venv/bin; cp new-python .venv/bin/python ;;
  *torch==*) exit 1 ;;
esac
"""
PRELUDE = """import platform, sys, types
sys.version_info = {version}
sys.platform = '{system}'
platform.machine = lambda: 'x86_64'
torch = types.SimpleNamespace(__version__='{torch}', __file__='/site/torch/x.py')
sys.modules['torch'] = torch if torch.__version__ else None"""


def write_python(path, version=(3, 15), torch="", system="linux"):
    prelude = PRELUDE.format(version=version, torch=torch, system=system)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(SCRIPT.format(python=sys.executable, prelude=prelude))
    path.chmod(0o755)


def set_up(folder, torch="", **python):
    """What make did, and what it asked pip to install."""
    write_python(folder / "python", torch=torch, **python)
    write_python(folder / "new-python", **python)
    command = ["make", "-f", ROOT / "Makefile", ".venv/ready", "PYTHON=./python"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    calls = (folder / "calls").read_text().splitlines()
    return done, [call.split()[-1] for call in calls if "pip install" in call]


def test_set_up_falls_back_to_any_torch_aloud(tmp_path):
    done, installed = set_up(tmp_path)
    assert done.returncode == 0 and "trying any torch" in done.stdout
    assert installed == ["torch==2.13.0", "torch>=2.4", "numpy>=1.24"]


def test_an_environment_of_the_users_is_kept_with_its_torch(tmp_path):
    write_python(tmp_path / ".venv/bin/python", torch="2.5")
    done, installed = set_up(tmp_path, torch="2.6")
    assert done.returncode == 0 and installed == ["numpy>=1.24"]
    assert "-m venv" not in (tmp_path / "calls").read_text()
    assert not (tmp_path / ".venv/torch.pth").exists()


def test_too_old_a_torch_in_the_users_environment_is_named_and_left(tmp_path):
    write_python(tmp_path / ".venv/bin/python", torch="2.2")
    done, installed = set_up(tmp_path)
    assert done.returncode and "is 2.2, and this needs 2.4" in done.stderr
    assert not installed


@pytest.mark.parametrize("torch, used", [("2.5", True), ("2.2", False)])
def test_the_systems_torch_is_used_only_if_it_is_new_enough(tmp_path, torch, used):
    done, installed = set_up(tmp_path, torch=torch)
    assert ("using the torch" in done.stdout) == used
    assert (tmp_path / ".venv/torch.pth").exists() == used
    assert ("torch==2.13.0" in installed) != used


def test_an_intel_mac_is_told_that_it_has_no_torch(tmp_path):
    done, installed = set_up(tmp_path, system="darwin")
    assert done.returncode and "Intel Macs" in done.stderr and not installed


def test_too_old_a_python_is_named_before_anything_is_made(tmp_path):
    done, _ = set_up(tmp_path, version=(3, 9))
    assert "needs Python 3.10 or later" in done.stderr
    assert not (tmp_path / ".venv").exists()


def test_a_corpus_may_have_a_space_in_its_name(tmp_path):
    command = ["make", "-nf", ROOT / "Makefile", "train", "DATA=My Corpus", "ARGS="]
    last = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    [line] = [line for line in last if "train.py" in line]
    assert shlex.split(line)[-2:] == ["--data", "My Corpus"]


def test_the_demo_removes_nothing_and_takes_a_free_folder(tmp_path):
    (tmp_path / "runs/demo").mkdir(parents=True)
    plan = ["make", "--dry-run", "--file", ROOT / "Makefile", "demo"]
    commands = subprocess.check_output(plan, cwd=tmp_path, text=True)
    assert "--out runs/demo-2" in commands and "rm " not in commands
