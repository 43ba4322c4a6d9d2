"""The machine that a model runs on: its device, its precision and its description."""

import logging
import os
import platform
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import torch

from support import UserError
from support.system.files import open_archive

log = logging.getLogger("bdrybot")

PRECISIONS = ("float32", "bfloat16")  # of a training step's forward pass


def cpuinfo() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""


def working_device(name: str) -> torch.device:
    """The named device, after a tiny computation has shown that it works."""
    if str(name).startswith("mps") and torch.__version__ < "2.10":
        raise UserError("--device mps needs torch 2.10 or later; try --device cpu")
    try:
        device = torch.device(name)
        (torch.zeros(1, device=device) + 1).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        message = f"{name!r} is not available ({cause}); try --device cpu"
        raise UserError(message) from error
    if device.type == "cuda":
        # Newer versions of torch hand some small products to Triton, which fails on a
        # machine without a C compiler. torch's own kernels need none.
        native = getattr(torch.backends, "python_native", None)
        if triton := getattr(native, "triton", None):
            triton.enabled = False
    return device


def choose_device(name: str | None) -> torch.device:
    """The named device, or else CUDA when there is a GPU that works, or the CPU."""
    if name:
        return working_device(name)
    if torch.cuda.is_available():
        try:
            return working_device("cuda")
        except UserError as error:
            cause = str(error.__cause__).strip().partition("\n")[0]
            advice = "It may be busy or full: see nvidia-smi"
            if "no kernel image" in cause:
                advice = f"This card needs another build of torch {torch.__version__}"
            log.warning(f"using the CPU: the GPU gave an error ({cause}). {advice}")
    elif shutil.which("nvidia-smi"):
        why = "suit its driver, or cannot see it" if torch.version.cuda else "have CUDA"
        cause = f"torch {torch.__version__} does not {why}"
        log.warning("using the CPU: there seems to be an NVIDIA GPU, but %s", cause)
    return torch.device("cpu")


def cpu_has_bfloat16() -> bool:
    """Whether the CPU has bfloat16 instructions. Without them, float32 is faster."""
    if hasattr(torch.cpu, "get_capabilities"):
        features = [name for name, has in torch.cpu.get_capabilities().items() if has]
    else:  # an older torch has no such function
        features = cpuinfo().split()
    native = "avx512_bf16" in features or "amx_bf16" in features
    return (
        native and torch.backends.mkldnn.is_available()
    )  # it has the bfloat16 kernels


def choose_precision(
    asked: str | None, recorded: str | None, device: torch.device, large: bool
) -> str:
    """The precision of --precision, or else of the run being resumed, or the default.

    By default only a `large` model gets bfloat16. torch compiles a kernel for each
    shape of matrix product, and a small model loses more time to that than it gains.
    """
    emulated = device.type == "cpu" and not cpu_has_bfloat16()
    if asked == "bfloat16" and emulated:
        log.warning(
            "this CPU has no instructions for bfloat16, so training can be up to seven "
            "times slower than with --precision float32"
        )
    if asked:
        return asked
    if emulated:
        return "float32"
    return recorded or ("bfloat16" if large and device.type == "cpu" else "float32")


def keep_few_kernels() -> None:
    """Cap torch's two caches of compiled bfloat16 kernels, which hold 1,024 by default.

    Batches seldom repeat a shape, so full caches double the memory and gain nothing.
    """
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "64")


def autocast(device: torch.device, precision: str) -> AbstractContextManager[Any]:
    """A context in which matrix products are computed in the given precision."""
    if precision == "float32":
        return nullcontext()
    return torch.autocast(device.type, torch.bfloat16)


@contextmanager
def full_precision() -> Iterator[None]:
    """A context with matrix products in full float32, even if the caller allowed less.

    For speed, a program can let torch use TF32 or bfloat16 in place of float32.
    """
    if torch.__version__ < "2.9":  # these versions have one setting for all devices
        before = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("highest")
        try:
            yield
        finally:
            torch.set_float32_matmul_precision(before)
        return
    # torch's settings form a tree, in which an unset one inherits its parent's value.
    # We visit parents first, so that we change and restore only those that were set.
    # We call private functions because torch.backends.mkldnn.fp32_precision, the public
    # property, reads one setting but writes another.
    read = torch._C._get_fp32_precision_getter
    write = torch._C._set_fp32_precision_setter
    levels = [("generic", "all"), *product(["cuda", "mkldnn"], ["all", "matmul"])]
    with ExitStack() as stack:
        for level in levels:
            if (allowed := read(*level)) in ("tf32", "bf16"):
                stack.callback(write, *level, allowed)
                write(*level, "ieee")
        yield


@cache
def one_thread_after_fork() -> None:
    """Make torch use one thread in any process that is forked from this one.

    A forked child lacks its parent's OpenMP threads, and would wait for them for ever.
    """
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def load_checked(path: Path) -> Any:
    """Verify the file's checksums, which torch.load does not do, and then load it."""
    with open_archive(path) as archive:
        if archive.testzip():
            raise ValueError("it fails its checksum")
    return torch.load(path, "cpu", weights_only=True)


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
