"""Writes the lab of docs/lab.md into a new folder: python -m docs.make_lab [FOLDER]

The lab is cut from the project's own files, so it always matches the finished code.
"""

import argparse
import ast
import re
from pathlib import Path

from data import read_corpus
from support import UserError
from support.detection.documents import conll_sentence
from support.system.command import command

ROOT = Path(__file__).parents[1]
# Each step's file, and the functions whose bodies the student writes.
STEPS = [
    ("data.py", ["tags_to_spans"]),
    ("data.py", ["teacher_steps"]),
    ("metrics.py", ["count", "Score.f1"]),
    ("bdry.py", ["CharCNN.forward"]),
    ("bdry.py", ["GRU.step"]),
    ("bdry.py", ["BiGRU.forward"]),
    ("data.py", ["Batch.ends"]),
    ("bdry.py", ["Pointer.keys", "Pointer.score_ends"]),
    ("bdry.py", ["Pointer.normalise"]),
    ("bdry.py", ["BdryBot.point"]),
    ("bdry.py", ["BdryBot.tag_loss"]),
    ("bdry.py", ["BdryBot.walk"]),
    ("at_bdry.py", ["Discriminator.forward"]),
    ("at_bdry.py", ["domain_loss_terms"]),
    ("at_bdry.py", ["ReverseGradient.forward", "ReverseGradient.backward"]),
    ("at_bdry.py", ["objective"]),
]
# The files to copy. Each leaves out what would give a step away or needs support/.
FILES = {
    "data.py": "read_corpus as_array greedy",
    "metrics.py": "main __main__",
    "bdry.py": "BdryBot.forward BdryBot.decode walk_together",
    "at_bdry.py": "",
    "docs/minimal.py": "",
    "docs/minimal_adversarial.py": "",
    "docs/show.py": "",
    "tests/cases.py": "tiny_corpus tiny_flags tiny_transformer weights decoded",
    "tests/method/conftest.py": "",
    "tests/method/test_part1_spans.py": "",
    "tests/method/test_part2_encoder.py": "",
    "tests/method/test_part3_pointer.py": "",
    "tests/method/test_part4_reversal.py": "",
}
# Stop at the first failure, which is that of the step to write next.
PYTEST_INI = "[pytest]\npythonpath = . tests\naddopts = -q -x --tb=short\n"


def find(source: str, name: str) -> ast.stmt:
    """The definition with a dotted name. "__main__" is the `if` that ends a script."""
    body = ast.parse(source).body
    if name == "__main__":
        return body[-1]
    for part in name.split("."):
        [node] = [node for node in body if getattr(node, "name", "") == part]
        body = getattr(node, "body", [])
    return node


def replace_body(source: str, name: str, body: str) -> str:
    """Put `body` in place of all that follows a function's docstring."""
    function = find(source, name)
    assert isinstance(function, ast.FunctionDef) and ast.get_docstring(function)
    docstring = function.body[0]
    lines = source.splitlines(keepends=True)
    new = [" " * docstring.col_offset + line + "\n" for line in body.splitlines()]
    lines[docstring.end_lineno : function.end_lineno] = new
    return "".join(lines)


def remove(source: str, name: str) -> str:
    """Take out a definition, with its decorators and the blank lines before it."""
    node = find(source, name)
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    lines = source.splitlines(keepends=True)
    before, after = "".join(lines[: first - 1]), "".join(lines[node.end_lineno :])
    return before.rstrip("\n") + "\n" + after


def cut(path: str, done: int) -> str:
    source = (ROOT / path).read_text("utf-8")
    for name in FILES[path].split():
        source = remove(source, name)
    for number, (file, names) in enumerate(STEPS, 1):
        for name in names if file == path and number > done else []:
            blank = f'raise NotImplementedError("step {number}: {name} in {file}")'
            source = replace_body(source, name, blank)
    source = source.replace("    greedy,\n", "")  # bdry.py's import of it
    return re.sub(r"python -m docs\.(\w+)", r"python \1.py", source)


def write_lab(folder: Path, done: int = 0) -> None:
    """The first `done` steps keep their answers, so that a test can fill each in."""
    if folder.exists() and any(folder.iterdir()):
        raise UserError(
            f"{folder} is not empty, and may hold your answers; name another folder, "
            "as in make lab LAB=lab2"
        )
    files = {"pytest.ini": PYTEST_INI, "LICENSE": (ROOT / "LICENSE").read_text("utf-8")}
    files["conftest.py"] = (ROOT / "tests/lab/runner.py").read_text("utf-8")
    for path in FILES:
        place = "tests" if path.startswith("tests/") else "."
        files[f"{place}/{Path(path).name}"] = cut(path, done)
    for split in ("train", "dev"):
        sentences = read_corpus(ROOT / f"support/sample/news/{split}.txt")
        blocks = (conll_sentence(s.tokens, s.spans) for s in sentences)
        files[f"{split}.conll"] = "\n".join(blocks)
    instructions = (ROOT / "docs/lab.md").read_text("utf-8")
    link = r"\[([^]]+)\]\((\w+\.md)[^)]*\)"  # the lab has no other page of the manual
    files["README.md"] = re.sub(link, r"\1 (`docs/\2` in the project)", instructions)
    (folder / "tests").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("lab"))
    folder = parser.parse_args().folder.expanduser()
    with command():
        write_lab(folder)
        print(f"wrote the lab; its instructions are {folder / 'README.md'}")


if __name__ == "__main__":
    main()
