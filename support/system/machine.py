"""The machine that a model runs on: its device, its allocator and its description."""

import logging
import os
import platform
import re
import shutil
import sys
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import torch

from support.compat import moved_name

log = logging.getLogger("bdrybot")
__getattr__ = moved_name


def cpuinfo() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""


def choose_device(name: str | None) -> torch.device:
    """The named device, or else CUDA when there is a GPU, or else the CPU."""
    if not name and not torch.cuda.is_available() and shutil.which("nvidia-smi"):
        why = "suit its driver, or cannot see it" if torch.version.cuda else "have CUDA"
        cause = f"torch {torch.__version__} does not {why}"
        log.warning("using the CPU: there seems to be an NVIDIA GPU, but %s", cause)
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    if str(name).startswith("mps") and torch.__version__ < "2.10":
        raise ValueError("--device mps needs torch 2.10 or later; try --device cpu")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"{name!r} is not available; try --device cpu") from error
    return device


@cache
def one_thread_after_fork() -> None:
    """A child lacks its parent's OpenMP threads, and would wait for them for ever."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def load_checked(path: Path) -> Any:
    """torch.load, which does not look at its own file's checksums."""
    with zipfile.ZipFile(path) as archive:
        if archive.testzip():
            raise ValueError(f"{path.name} fails its checksum")
    return torch.load(path, "cpu", weights_only=True)


@cache
def cpu_has_bfloat16() -> bool:
    """Whether it multiplies them itself; emulated, they are slower than floats."""
    return "avx512_bf16" in cpuinfo()


def peak_memory_mb() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> (20 if sys.platform == "darwin" else 10)


def describe_hardware(device: torch.device) -> dict[str, object]:
    name = re.search(r"model name\s*: (.*)", cpuinfo())
    return {
        "cpu": name[1] if name else platform.processor(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
        "python": platform.python_version(),
        "torch": str(torch.__version__),
    }
