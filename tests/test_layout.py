"""The order of imports."""

import ast
import subprocess

import pytest
from cases import ROOT

from support.training.run import commit

ORDER = """
support.system support.readers support.spans support.bundled data support.datasets bdry
support.inference metrics support.adaptation at_bdry support.training train
support.detection detect experiments
""".split()


def imports(part):
    path = ROOT / part.replace(".", "/")
    for file in path.rglob("*.py") if path.is_dir() else [path.with_suffix(".py")]:
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield node.module
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("part", ORDER)
def test_a_part_imports_only_itself_and_those_before_it(part):
    allowed = ["support", *ORDER[: ORDER.index(part) + 1]]
    for name in imports(part):
        top = ".".join(name.split(".")[: 1 + name.startswith("support")])
        if part in ("support.readers", "support.spans", "support.bundled"):
            assert top != "torch"
        if part == "support.readers":
            assert top == part or top not in ORDER, name
        assert top in allowed or not (top in ORDER or "support" in top), name


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a clone")
def test_a_run_records_the_commit():
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True)
    assert head[:12] in commit()
