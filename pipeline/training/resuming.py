"""Decides whether a run goes on from the checkpoint in its folder, and keeps a second run out of that folder."""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...engine_bridge.errors import InputError
from .checkpoints import CHECKPOINT, Card, has_model, read_card
from .folder_lock import locked_folder
from .machine import Machine
from .order import TrainingOrder

_MAY_CHANGE = ("training.steps", "training.minutes", "training.checkpoint_seconds")


def earlier_run(card: Card, order: TrainingOrder, machine: Machine) -> Card | None:
    """The card of the checkpoint to resume, if there is one. One that belongs to another run is refused."""
    if order.restart:
        return None
    ways_out = f"Add --restart to replace it, or choose another --out (with --init {order.out} to start from it)."
    if not (order.out / card.name / CHECKPOINT).is_file():
        if has_model(order.out, card.name):
            raise InputError(f"{order.out} holds a {card.name} model with no checkpoint to resume. {ways_out}")
        return None
    stored = read_card(order.out, card.name, CHECKPOINT)
    stored.require_vocabulary(card.vocabulary)
    now = _identity(replace(card, progress={"processes": machine.processes}))
    before = _identity(stored)
    for name in sorted(before.keys() | now.keys()):
        if before.get(name) != now.get(name) and name not in _MAY_CHANGE:
            raise InputError(
                f"{order.out} holds a {card.name} run whose {name} is {before.get(name)}, not {now.get(name)}. "
                + ways_out
            )
    return stored


def sole_writer(folder: Path, machine: Machine) -> contextlib.AbstractContextManager[None]:
    return locked_folder(folder, "Another run is training") if machine.leads else contextlib.nullcontext()


def _identity(card: Card) -> dict[str, Any]:
    facts = {"dataset fingerprint": card.fingerprint, "number of processes": card.progress["processes"]}
    # The fingerprint stands for the game, which older cards do not describe.
    return _flat(json.loads(json.dumps(card.config | card.details | facts | {"game": None})))


def _flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {prefix + name: value}
    return flat
