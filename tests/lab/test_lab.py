"""The lab, done as a student would: in a folder of its own, one step at a time."""

import multiprocessing
import re
import subprocess
import sys

import pytest
from answers import MISTAKES, OTHER_ANSWERS
from cases import ROOT

from docs.make_lab import STEPS, replace_body, write_lab

NUMBERS = range(1, len(STEPS) + 1)


@pytest.fixture(scope="module")
def passes():
    """Runs pytest in a new process, forked from one that has imported torch already."""
    if sys.platform == "win32":
        pytest.skip("Windows cannot fork")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "hypothesis.strategies", "pytest"])

    def passes(lab, *flags):
        options = ["-p", "no:cacheprovider", "--assert=plain", "--tb=no"]
        status = pool.apply(pytest.main, ([str(lab), *options, *map(str, flags)],))
        assert status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        return status == pytest.ExitCode.OK

    with context.Pool(1, maxtasksperchild=1) as pool:
        yield passes


def run(lab, *arguments):
    command = [sys.executable, "-E", *arguments]
    return subprocess.run(command, cwd=lab, capture_output=True, text=True, timeout=200)


def make_mistake(lab, step, right, wrong):
    write_lab(lab, done=step)
    path = lab / STEPS[step - 1][0]
    source = path.read_text("utf-8")
    assert source.count(right) == 1
    path.write_text(source.replace(right, wrong), "utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("step", NUMBERS)
def test_a_step_fails_until_it_is_filled_and_needs_no_later_one(step, tmp_path, passes):
    write_lab(tmp_path / "before", done=step - 1)
    write_lab(tmp_path / "after", done=step)
    assert not passes(tmp_path / "before", "--step", step)
    assert passes(tmp_path / "after", "--step", step)


@pytest.mark.slow
@pytest.mark.parametrize("step", NUMBERS)
def test_a_steps_tests_catch_natural_mistakes(step, tmp_path, passes):
    assert len(MISTAKES[step]) >= 2
    for i, mistake in enumerate(MISTAKES[step]):
        make_mistake(tmp_path / str(i), step, *mistake)
        assert not passes(tmp_path / str(i), "--step", step), mistake


@pytest.mark.slow
def test_other_right_answers_pass_every_step(tmp_path, passes):
    write_lab(tmp_path)
    for file, names in STEPS:
        source = (tmp_path / file).read_text("utf-8")
        for name in names:
            source = replace_body(source, name, OTHER_ANSWERS[name])
        (tmp_path / file).write_text(source, "utf-8")
    assert passes(tmp_path)


@pytest.mark.slow
def test_a_bare_pytest_shows_one_failure_and_names_the_next_step(tmp_path):
    write_lab(tmp_path, done=3)
    printed = run(tmp_path, "-m", "pytest").stdout
    assert "Next is step 4." in printed and "1 failed" in printed
    assert "NotImplementedError: step 4: CharCNN.forward in bdry.py" in printed


@pytest.mark.slow
def test_a_loop_that_never_ends_fails_and_names_its_line(tmp_path):
    make_mistake(tmp_path, 12, "            start += 1\n", "")
    printed = run(tmp_path, "-m", "pytest", "--step", "12").stdout
    line = re.search(r"the loop at bdry.py, line (\d+), seems never to end", printed)
    lines = (tmp_path / "bdry.py").read_text("utf-8").splitlines()
    assert 0 <= int(line[1]) - 1 - lines.index("        while start < N:") < 10


@pytest.mark.slow
@pytest.mark.parametrize(
    "done, arguments, shown",
    [
        (3, "show.py teacher", r"reads New +and points to York"),
        (6, "show.py encoder", r"born +0\.000 +0\.[1-9]"),
        (11, "show.py pointer", r"Michael +0\.0\d +0\.0\d +(0\.9\d|1\.00)"),
        (12, "minimal.py train.conll dev.conll", r"epoch 10: .* F1 [789]\d"),
        (16, "minimal_adversarial.py dev.conll dev.conll", r"1\.00 +\d+%"),
    ],
)
def test_each_part_has_something_to_see_by_its_end(tmp_path, done, arguments, shown):
    write_lab(tmp_path, done)
    result = run(tmp_path, *arguments.split())
    assert re.search(shown, result.stdout), result.stdout + result.stderr


def test_the_lab_holds_no_answer_and_needs_nothing_of_the_project(tmp_path):
    write_lab(tmp_path)
    code = "".join(path.read_text("utf-8") for path in tmp_path.rglob("*.py"))
    assert code.count("raise NotImplementedError") == len(OTHER_ANSWERS)
    assert not re.search(r"from support|def walk_together|def greedy|z \* h", code)


def test_the_instructions_name_each_steps_functions_and_command():
    page = (ROOT / "docs/lab.md").read_text("utf-8")
    sections = re.split(r"\n### Step \d+", page)[1:]
    for step, (file, names), text in zip(NUMBERS, STEPS, sections, strict=True):
        assert all(f"`{name}`" in text for name in [file, *names])
        assert f"pytest --step {step}`" in text and "<details>" in text


def test_a_folder_that_holds_anything_is_refused_and_left_alone(tmp_path):
    (tmp_path / "bdry.py").write_text("my answers")
    done = run(ROOT, "-m", "docs.make_lab", tmp_path)
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my answers"]
