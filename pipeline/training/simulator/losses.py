"""The simulator's loss on one lesson."""

import torch
from torch import Tensor
from torch.nn import functional

from ...models.simulator.network import HEADS, Logits
from .lessons import SUBSETS, UNKNOWN, Lesson

WEIGHTS = {"branch": 3.0, "strike": 3.0, "knock": 2.0, "stun": 2.0}
_ABSENT = -30.0


def simulator_loss(logits: Logits, lesson: Lesson) -> tuple[Tensor, dict[str, Tensor]]:
    """The weighted sum, and each head's part, for each body of the lesson."""
    parts = {name: rows.sum() / max(len(lesson.outcomes), 1) for name, rows in surprises(logits, lesson).items()}
    return torch.stack([WEIGHTS.get(name, 1.0) * part for name, part in parts.items()]).sum(), parts


def surprises(logits: Logits, lesson: Lesson) -> dict[str, Tensor]:
    """Minus the log of the chance that each head gives to each of its labels."""
    heads = zip(HEADS, torch.split(logits.bodies, list(HEADS.values()), 1), lesson.outcomes.unbind(1), strict=True)
    # With the classes down the columns, the softmax runs along whole rows, which is far quicker on a CPU.
    found = {
        name: functional.cross_entropy(scores.T[None], truth[None], ignore_index=UNKNOWN, reduction="none")[0]
        for name, scores, truth in (*heads, ("impact", logits.impacts, lesson.impacts))
    }
    return found | {"strike": _strike_surprises(logits.strikes, lesson)}


def _strike_surprises(strikes: Tensor, lesson: Lesson) -> Tensor:
    """A body's label is any subset of its contacts that explains the record."""
    padded = functional.pad(strikes, (0, 1), value=_ABSENT)[lesson.contacts]
    with torch.autocast(strikes.device.type, enabled=False):
        scores = padded @ torch.from_numpy(SUBSETS).to(strikes.device).T
    explained = scores.masked_fill(~lesson.explanations, -torch.inf).logsumexp(1)
    return functional.softplus(padded).sum(1) - explained
