"""A GPU for machines without one: real values on the CPU, that say they are on CUDA."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda", 0)
WAITS = {"item", "tolist", "nonzero", "__bool__", "__int__", "__float__", "coalesce"}
MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "__getitem__"}


def on_cuda(tensor):
    return not tensor.is_sparse and hasattr(tensor.untyped_storage(), "cuda_")


def moved(tensor):
    tensor.untyped_storage().cuda_ = True
    return tensor


class FakeCuda(TorchFunctionMode):
    """Raises where devices mix. `waits` lists calls at which a real GPU would stall."""

    def __init__(self):
        super().__init__()
        self.waits = []

    def move(self, tensor, device, dtype=None, non_blocking=False, _format=None):
        tensor = tensor.to(dtype or tensor.dtype) if device is None else tensor
        if device is None:
            return tensor
        cuda = device.type == "cuda"
        crosses = cuda != on_cuda(tensor)
        if crosses and not (cuda and non_blocking):
            self.waits.append("to")
        result = tensor.to(dtype or tensor.dtype, copy=crosses)
        return moved(result) if cuda else result

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        tensors = [
            t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)
        ]
        cuda = any(map(on_cuda, tensors))
        if name == "__get__" and cuda:
            answers = {"device": CUDA, "is_cuda": True, "is_cpu": False}
            if (field := getattr(func.__self__, "__name__", "")) in answers:
                return answers[field]
        if name == "_parse_to":
            return func(*args, **kwargs)
        if name == "cpu":
            return self.move(args[0], torch.device("cpu"))
        if name == "to":
            result = self.move(args[0], *torch._C._nn._parse_to(*args[1:], **kwargs))
            return moved(result) if cuda and result.dtype != args[0].dtype else result
        if cuda and name == "numpy":
            raise TypeError("cannot convert a CUDA tensor to numpy")
        if (
            cuda
            and name not in MAY_MIX
            and any(t.ndim and not on_cuda(t) for t in tensors)
        ):
            raise RuntimeError(f"{name}: tensors on both cuda and the cpu")
        if kwargs.get("device") is not None:
            cuda, kwargs["device"] = (
                torch.device(kwargs["device"]).type == "cuda",
                "cpu",
            )
        elif name in MAY_MIX:
            cuda = on_cuda(args[0])
        if cuda and (name in WAITS or name in ("tensor", "new_tensor")):
            self.waits.append(name)
        result = func(*args, **kwargs)
        for leaf in tree_leaves(result) if cuda else ():
            if isinstance(leaf, torch.Tensor):
                moved(leaf)
        return result
