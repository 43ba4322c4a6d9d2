"""How pytest runs the lab's tests. docs/make_lab.py makes this the lab's conftest.py.

`pytest --step 5` runs the tests named test_step_5_.... A bare `pytest` runs the steps
in order, stops at the first that fails, and says which step that is.
"""

import re

import pytest
import torch
from hypothesis import HealthCheck, Phase, settings

pytest.register_assert_rewrite("cases")  # so that its assertions show their values


def pytest_addoption(parser):
    parser.addoption("--step", type=int, help="run only the tests of this step")


def pytest_configure(config):
    torch.set_num_threads(1)  # these tensors are too small for more
    settings.register_profile(
        "lab",
        max_examples=25,
        deadline=None,
        derandomize=True,
        database=None,
        report_multiple_bugs=False,
        phases=[Phase.generate, Phase.shrink],
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("lab")


def step_of(test):
    number = re.search(r"test_step_(\d+)_", test.nodeid)
    return int(number[1]) if number else 0


def pytest_collection_modifyitems(config, items):
    if (step := config.option.step) is not None:
        last = max(map(step_of, items), default=0)
        items[:] = [test for test in items if step_of(test) == step]
        if last and not items:
            raise pytest.UsageError(f"there is no step {step}; the last is {last}")


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    failed = [step_of(test) for test in terminalreporter.stats.get("failed", [])]
    if step := min(failed, default=0):
        advice = f"README.md describes it, and pytest --step {step} runs its tests."
        lead = "Not done yet:" if config.option.step else "Next is"
        terminalreporter.write_line(f"\n{lead} step {step}. {advice}", bold=True)
    elif exitstatus == 0:
        passed = {step_of(test) for test in terminalreporter.stats.get("passed", [])}
        steps = ", ".join(map(str, sorted(passed - {0})))
        terminalreporter.write_line(f"\nSteps that pass: {steps}", bold=True)
