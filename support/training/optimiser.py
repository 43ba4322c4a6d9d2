"""Adam with eq. (10)'s L2 term, clipping, and a moving average of the weights."""

import copy
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from support.inference.tagger import Tagger
from support.training.settings import Settings

Model = TypeVar("Model", bound=Tagger)
WARM_UP = 0.3  # epochs over which a transformer's learning rate rises from zero


class Optimiser(Generic[Model]):
    """`average` is the model to score and keep: without averaging, the model itself."""

    def __init__(
        self, model: Model, settings: Settings, extra: nn.Module | None, pace: float = 1
    ) -> None:
        self.model, self.settings, self.steps = model, settings, 0
        self.pace, inputs = pace, model.inputs  # one more factor of the learning rate
        self.weights = [*model.parameters(), *(extra.parameters() if extra else [])]
        bert = list(inputs.context.parameters()) if inputs.context else []
        apart = {id(weight) for weight in (inputs.shifts, *bert)}
        ours = [weight for weight in self.weights if id(weight) not in apart]
        groups: list[dict[str, Any]] = [{"params": ours}, {"params": bert}]
        groups[0]["weight_decay"] = settings.l2  # the L2 term of eq. (10)
        self.dense = torch.optim.Adam(groups, fused=True)
        # A step touches a few hundred word vectors, so only those rows are updated.
        self.sparse = torch.optim.SparseAdam([inputs.shifts])
        self.average = model
        if settings.average:
            shared = {id(part): part for part in (inputs.vectors, inputs.vocabulary)}
            self.average = copy.deepcopy(model, shared)

    def zero_grad(self) -> None:
        for weight in self.weights:
            weight.grad = None

    def step(self, loss: Tensor, epochs_done: float) -> None:
        """The step of train_epoch, as one call."""
        self.zero_grad()
        loss.backward()
        self.clip()
        self.update(1 / (1 + self.settings.decay * int(epochs_done)), epochs_done)

    def update(self, decay: float, epochs_done: float) -> None:
        """One step of Adam, with every learning rate multiplied by `decay`."""
        settings, decay = self.settings, decay * (self.pace * self.settings.rate_scale)
        ours, bert = self.dense.param_groups
        ours["lr"] = self.sparse.param_groups[0]["lr"] = settings.learning_rate * decay
        bert["lr"] = settings.bert_learning_rate * decay * min(epochs_done / WARM_UP, 1)
        self.dense.step()
        self.update_shifts()
        self.steps += 1
        if self.average is not self.model:
            # A short memory at first, or the random start would linger.
            keep = min(settings.average, self.steps / (self.steps + 9))
            pairs = zip(self.average.parameters(), self.model.parameters(), strict=True)
            for mean, weight in pairs:
                mean.detach().lerp_(weight.detach(), 1 - keep)

    @torch.no_grad()
    def update_shifts(self) -> None:
        """A sparse gradient makes a GPU wait, so there a mask picks the rows."""
        shifts = self.model.inputs.shifts
        if (grad := shifts.grad) is None or grad.is_sparse:
            self.sparse.step()
            return
        state, group = self.sparse.state[shifts], self.sparse.param_groups[0]
        mean = state.setdefault("exp_avg", torch.zeros_like(grad))
        square = state.setdefault("exp_avg_sq", torch.zeros_like(grad))
        t = state["step"] = state.get("step", 0) + 1
        (b1, b2), rows = group["betas"], grad.any(1, keepdim=True).to(grad.dtype)
        mean.lerp_(grad, (1 - b1) * rows)
        square.lerp_(grad * grad, (1 - b2) * rows)
        rate = group["lr"] * (1 - b2**t) ** 0.5 / (1 - b1**t)
        shifts.sub_(rate * rows * mean / (square.sqrt() + group["eps"]))

    def clip(self) -> None:
        """clip_grad_norm_, which does not take sparse gradients."""
        shifts = self.model.inputs.shifts
        if shifts.grad is not None and shifts.grad.is_sparse:
            shifts.grad = shifts.grad.coalesce()
        grads = [weight.grad for weight in self.weights if weight.grad is not None]
        values = [g.values() if g.is_sparse else g for g in grads]
        norm = torch.stack([v.flatten().dot(v.flatten()) for v in values]).sum().sqrt()
        scale = (self.settings.clip / norm).clamp(max=1)
        for value in values:
            value.mul_(scale)

    def tensors(self) -> list[nn.Parameter]:
        averaged = self.average is not self.model
        return [*self.weights, *(self.average.parameters() if averaged else [])]

    def state_dict(self) -> dict[str, Any]:
        """All that training changes, the weights included."""
        return {
            "steps": self.steps,
            "tensors": [tensor.detach() for tensor in self.tensors()],
            "dense": self.dense.state_dict(),
            "sparse": self.sparse.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        for tensor, saved in zip(self.tensors(), state["tensors"], strict=True):
            tensor.detach().copy_(saved)
        self.dense.load_state_dict(state["dense"])
        self.sparse.load_state_dict(state["sparse"])
