import gc
import os
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

import metrics

pytest.register_assert_rewrite("cases")  # so that its assertions show their values
settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
# New examples each time, and many: make test ARGS=--hypothesis-profile=fresh
settings.register_profile(
    "fresh", settings.get_profile("quick"), max_examples=1000, derandomize=False
)
settings.load_profile("quick")
torch.set_num_threads(1)
gc.set_threshold(100_000)  # each full collection walks all of torch's objects


def pytest_unconfigure():
    gc.freeze()  # nor need the last one, at exit


@pytest.fixture(autouse=True, scope="session")
def own_secret(tmp_path_factory):
    """No test sees or makes the secret in the user's cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """No test sees the user's corpora or vectors."""
    monkeypatch.setenv("BDRY_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("BDRY_VECTORS", "none")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def same_precision_on_every_machine(monkeypatch):
    if machine := sys.modules.get("support.system.machine"):
        monkeypatch.setattr(machine, "cpu_has_bfloat16", lambda: False)


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    """Every tiny run would spend longer on its scores' intervals than on training."""
    monkeypatch.setattr(metrics.bootstrap_interval, "__defaults__", (0.95, 200, 0))


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda file: None)


@pytest.fixture
def real_data(monkeypatch):
    """The folder that holds corpora/ and oracles/."""
    if not (folder := os.environ.get("BDRY_TEST_DATA")):
        pytest.skip("BDRY_TEST_DATA is not set")
    monkeypatch.setenv("BDRY_DATA", str(Path(folder) / "corpora"))
    return Path(folder)


@pytest.fixture
def file(tmp_path):
    def file(content, name="a.csv"):
        content = content.encode() if isinstance(content, str) else content
        (tmp_path / name).write_bytes(content)
        return str(tmp_path / name)

    return file
