"""The weights and everything that changes them: optimizers, loss scaling, the moving average, other processes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, distributed, nn

from .machine import Machine
from .task import TrainingSettings

_NARROWEST_MATRIX = 16

MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_ADAM_SIZE = 0.2
"""The usual root mean square of an AdamW update. Matching it lets both optimizers share a learning rate."""


class Learner:
    def __init__(
        self, model: nn.Module, blocks: Sequence[nn.Module], settings: TrainingSettings, machine: Machine
    ) -> None:
        self.model, self._settings, self._machine = model.to(machine.device), settings, machine
        if settings.sharded and machine.is_joined:
            _shard(blocks, machine)
        self._weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self._optimizers = _optimizers(model, list(self._weights.values()), settings)
        is_narrow = machine.number_type(settings.precision) == torch.float16
        self._scale = torch.tensor(2.0**16 if is_narrow else 1.0)
        self._scales_loss = is_narrow
        self._average = {name: weight.detach().clone() for name, weight in self._weights.items() if settings.ema}

    def update(self, loss: Tensor, rate: float, step: int) -> float:
        """Take one step down this loss, and return the gradient's norm. If that is not finite, nothing changes."""
        scale = float(self._scale)
        if self._weights:
            torch.autograd.backward(loss * scale)
        self._share_gradients()
        gradients = [weight.grad for weight in self._weights.values() if weight.grad is not None]
        norm = _norm(gradients) / scale
        is_finite = norm < float("inf")
        if self._scales_loss:
            self._scale *= 2 ** (1 / 1000) if is_finite else 0.5
        if is_finite:
            factor = min(self._settings.clip / max(norm, 1e-12), 1.0) / scale
            if factor != 1:
                torch._foreach_mul_([_local(gradient) for gradient in gradients], factor)
            for optimizer in self._optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = rate
                optimizer.step()
            self._follow(step)
        for weight in self._weights.values():
            weight.grad = None
        return norm

    def finished_weights(self) -> dict[str, Tensor]:
        """The model as it is to be used. Every process must call it, and only the first gets it."""
        weights = {}
        values: dict[str, Any] = self.model.state_dict() | self._average
        for name, value in values.items():
            whole = value.full_tensor() if _is_sharded(value) else value
            if self._machine.leads:
                weights[name] = on_host(whole)
        return weights

    def state(self) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """What is alike in all processes, which only the first gets, and this process's shards of the rest."""
        tensors = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        tensors |= {f"average/{name}": value for name, value in self._average.items()} | {"scale": self._scale}
        for name, weight in self._weights.items():
            tensors |= {f"optimizer/{name}/{key}": value for key, value in self._moments(weight).items()}
        shards = {name: on_host(_local(value)) for name, value in tensors.items() if _is_sharded(value)}
        alike = tensors.keys() - shards.keys() if self._machine.leads else ()
        return {name: on_host(tensors[name]) for name in alike}, shards

    @torch.no_grad()
    def load_state(self, whole: Mapping[str, Tensor], shards: Mapping[str, Tensor]) -> None:
        """A tensor that is sharded now may have been saved whole."""

        def filled(tensor: Tensor, path: str) -> Tensor:
            _local(tensor).copy_(shards[path] if path in shards else _own_part(whole[path], tensor))
            return tensor

        self._scale = whole["scale"].clone()
        for folder, values in (("model", self.model.state_dict()), ("average", self._average)):
            for name, value in values.items():
                filled(value, f"{folder}/{name}")
        for path in (*whole, *shards):
            if path.startswith("optimizer/"):
                name, _, key = path.removeprefix("optimizer/").rpartition("/")
                weight = self._weights[name]
                empty = whole[path].new_empty((), device=weight.device) if key == "step" else torch.empty_like(weight)
                self._moments(weight)[key] = filled(empty, path)

    def _moments(self, weight: Tensor) -> dict[str, Tensor]:
        for optimizer in self._optimizers:
            if any(weight is member for group in optimizer.param_groups for member in group["params"]):
                moments: dict[str, Tensor] = optimizer.state[weight]
                return moments
        raise AssertionError("Every weight has an optimizer.")

    def _share_gradients(self) -> None:
        """Average the gradients of whole weights over the processes, in one exchange. Sharded ones already are."""
        whole = [weight for weight in self._weights.values() if not _is_sharded(weight)]
        if not self._machine.is_joined or not whole:
            return
        used = whole[0].new_tensor([weight.grad is not None for weight in whole])
        parts = [(torch.zeros_like(weight) if weight.grad is None else weight.grad).flatten() for weight in whole]
        joined = torch.cat([*parts, used])
        distributed.all_reduce(joined)
        *means, used = torch.split(joined / self._machine.processes, [*map(len, parts), len(used)])
        for weight, mean, is_used in zip(whole, means, used.tolist(), strict=True):
            weight.grad = mean.view_as(weight) if is_used else None

    @torch.no_grad()
    def _follow(self, step: int) -> None:
        if self._average:
            # A young average forgets quickly, or a short run would end near its random start.
            decay = min(self._settings.ema, (1 + step) / (10 + step))
            averages, weights = ([*map(_local, group.values())] for group in (self._average, self._weights))
            torch._foreach_lerp_(averages, weights, 1 - decay)


def _optimizers(model: nn.Module, weights: list[Any], settings: TrainingSettings) -> list[torch.optim.Optimizer]:
    """Muon, if chosen, takes the matrices. Only matrices decay."""
    tables = {id(part.weight) for part in model.modules() if isinstance(part, nn.Embedding | nn.EmbeddingBag)}
    groups: dict[tuple[bool, bool], list[Tensor]] = {}
    for_muon = []
    for weight in weights:
        is_matrix = weight.ndim >= 2 and id(weight) not in tables
        if is_matrix and settings.optimizer == "muon" and min(weight.flatten(1).shape) >= _NARROWEST_MATRIX:
            for_muon.append(weight)
        else:
            groups.setdefault((is_matrix, _is_sharded(weight)), []).append(weight)
    rate, decay = settings.learning_rate, settings.weight_decay
    optimizers: list[torch.optim.Optimizer] = [Muon(for_muon, rate, decay)] if for_muon else []
    for (is_matrix, _), members in groups.items():
        optimizers.append(torch.optim.AdamW(members, rate, settings.betas, weight_decay=decay * is_matrix, fused=True))
    return optimizers


def _shard(blocks: Sequence[nn.Module], machine: Machine) -> None:
    from torch.distributed.fsdp import fully_shard

    mesh = machine.mesh()
    for block in blocks:
        fully_shard(block, mesh=mesh)


def _norm(gradients: Sequence[Tensor]) -> float:
    squares = 0.0
    for sharded in (False, True):
        if parts := [_local(gradient) for gradient in gradients if _is_sharded(gradient) == sharded]:
            total = torch.stack(torch._foreach_norm(parts)).square().sum()
            if sharded:
                distributed.all_reduce(total)
            squares += float(total)
    return float(squares**0.5)


def _is_sharded(tensor: Tensor) -> bool:
    return hasattr(tensor, "device_mesh")


def _local(tensor: Any) -> Tensor:
    local: Tensor = tensor.to_local() if _is_sharded(tensor) else tensor
    return local


def on_host(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", copy=True).contiguous()


def _own_part(whole: Tensor, like: Any) -> Tensor:
    if not _is_sharded(like):
        return whole
    from torch.distributed.tensor import distribute_tensor

    return _local(distribute_tensor(whole.to(like.device), like.device_mesh, like.placements))


class Muon(torch.optim.Optimizer):
    """Momentum, made orthogonal for each matrix. PyTorch's own always works in bfloat16, which most CPUs lack."""

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike: dict[torch.Size, list[Tensor]] = defaultdict(list)
            for matrix in group["params"]:
                if matrix.grad is not None:
                    alike[matrix.shape].append(matrix)
            for matrices in alike.values():
                updates = _orthogonal(torch.stack([self._ahead(matrix).flatten(1) for matrix in matrices]))
                size = group["lr"] * _ADAM_SIZE * max(updates.shape[1:]) ** 0.5
                for matrix, update in zip(matrices, updates, strict=True):
                    matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update.reshape_as(matrix), alpha=size)

    def _ahead(self, matrix: Tensor) -> Tensor:
        assert matrix.grad is not None
        state = self.state[matrix]
        if not state:
            state["momentum"] = torch.zeros_like(matrix)
        return matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)


def _orthogonal(matrices: Tensor) -> Tensor:
    """[n, rows, columns], with singular values brought near 1 by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    linear, cubic, quintic = _QUINTIC
    x = matrices / (matrices.square().sum((1, 2), keepdim=True).sqrt() + 1e-12)
    if x.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False):
        x = x.bfloat16()
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x.to(matrices.dtype)
