"""What each kind of target means for the `raw` network: its loss, and how its value is read off the outputs."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from ...datasets.corpora.batches import Batch
from ...engine_bridge.tokens.declaration import Target
from ...engine_bridge.tokens.layout import Arrays
from ..training.machine import Machine
from .examples import Example, Inputs, make_inputs
from .network import RawNetwork
from .schema import BASE, Head

_SMOOTH_WITHIN = 0.05
"""Units. Beyond it a real's loss is its absolute error, whose best guess is the median: a rare jump moves it little."""


def raw_loss(network: RawNetwork, example: Example) -> tuple[Tensor, dict[str, Tensor]]:
    """The weighted sum, and each head's part, for each subject."""
    subjects = max(sum(labels.shape[1] for labels in example.labels.values()), 1)
    parts = [(table, target, rows.sum() / subjects) for table, target, rows in raw_surprises(network, example)]
    total = torch.stack([target.weight * part for _, target, part in parts]).sum()
    return total, {f"{table}.{target.name}": part for table, target, part in parts}


def raw_surprises(network: RawNetwork, example: Example) -> Iterator[tuple[str, Target, Tensor]]:
    """For each table and target, each subject's loss: minus the log of its label's chance, or a real's error."""
    for table, row, head, outputs in _outputs(network, example.inputs):
        yield table, head.target, _surprise(head, outputs, example.labels[table][row]) * example.weights[table][row]


@torch.inference_mode()
def raw_decisions(network: RawNetwork, inputs: Inputs) -> list[tuple[str, int, Target, Tensor]]:
    """For each table and head, with its place among the table's: the label that each subject is expected to have."""
    return [(table, row, head.target, _value(head, outputs)) for table, row, head, outputs in _outputs(network, inputs)]


def decide(network: RawNetwork, batch: Batch) -> dict[str, Arrays]:
    """By table and target, the label that the network expects for each of the batch's tokens."""
    decided: dict[str, Arrays] = {table.name: {} for table in network.schema}
    inputs = Machine(network.device).moved(make_inputs(network.schema, batch))
    for table, _, target, values in raw_decisions(network, inputs):
        decided[table][target.name] = values.cpu().numpy()
    return decided


def _outputs(network: RawNetwork, inputs: Inputs) -> Iterator[tuple[str, int, Head, Tensor]]:
    outputs = network(inputs)
    for table in (each for each in network.schema if each.heads):
        parts = outputs[table.name].split([head.outputs for head in table.heads])
        for row, (head, part) in enumerate(zip(table.heads, parts, strict=True)):
            yield table.name, row, head, part


def _surprise(head: Head, outputs: Tensor, labels: Tensor) -> Tensor:
    if head.target.kind == "real":
        truth = (labels / head.target.unit).float()
        return functional.smooth_l1_loss(outputs[0], truth, reduction="none", beta=_SMOOTH_WITHIN)
    if head.target.kind == "class":
        return _cross_entropy(outputs[None], labels.long()[None])
    nonzero = labels.nonzero()[:, 0]
    digits = labels[nonzero].long().abs() // _places(head, labels) % BASE
    of_digits = _cross_entropy(outputs[3:].index_select(1, nonzero).view(head.size, BASE, len(nonzero)), digits)
    return _cross_entropy(outputs[None, :3], labels.sign().long()[None] + 1).index_add(0, nonzero, of_digits)


def _cross_entropy(scores: Tensor, truth: Tensor) -> Tensor:
    """[choices, classes, subjects] and [choices, subjects] give [subjects]."""
    return -scores.log_softmax(1).gather(1, truth[:, None]).sum((0, 1))


def _value(head: Head, outputs: Tensor) -> Tensor:
    if head.target.kind == "real":
        return outputs[0].double() * head.target.unit
    if head.target.kind == "class":
        return outputs.max(0).indices
    digits = outputs[3:].view(head.size, BASE, outputs.shape[1]).max(1).indices
    return (outputs[:3].max(0).indices - 1) * (digits * _places(head, outputs)).sum(0)


def _places(head: Head, like: Tensor) -> Tensor:
    return BASE ** torch.arange(head.size, device=like.device)[:, None]
