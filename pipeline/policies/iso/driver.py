"""Loads trained policies, and plays monsters and companions with them, a tick at a time."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import nn

from ....engine_bridge.iso.codes import Driver
from ....engine_bridge.iso.declaration import VOCABULARY
from ....engine_bridge.iso.rulebook import Rules
from ....engine_bridge.iso.state import ACTIONS, EMPTY, ENTITY_SLOTS, HERO_SLOTS, State
from ....engine_bridge.records import Rows
from ....engine_bridge.tokens.excerpts import join_rows
from ...settings import parsed
from ...training.checkpoints import CARD, load_weights, read_card
from ...training.machine import one_thread
from ...training.vocabulary import Words
from ..network import ROLES, Policy, PolicyShape
from .observation import ACTION_COUNT, decode_actions, new_policy, sense

DECISION_TICKS = 3
"""A policy holds each choice this long, about as long as the scripted drivers do."""


class Choice(NamedTuple):
    actions: Rows
    log_chances: Rows
    values: Rows


def choose(policy: nn.Module, features: Rows, random: np.random.Generator) -> Choice:
    """Sample an action for each row of features."""
    log_chances, values = _judge(policy, features)
    actions = (log_chances + random.gumbel(size=log_chances.shape)).argmax(-1)
    return Choice(actions, log_chances[np.arange(len(actions)), actions], values)


@torch.inference_mode()
def _judge(policy: nn.Module, features: Rows) -> tuple[Rows, Rows]:
    """The log of each action's chance, and the values."""
    logits, values = policy(torch.from_numpy(features).to(next(policy.parameters()).device))
    return logits.float().log_softmax(-1).cpu().numpy(), values.float().cpu().numpy()


def free_to_act(entities: Rows) -> Rows:
    is_free = (entities["skill"] == EMPTY) & (entities["stun"] == 0) & (entities["knockback"] == 0)
    return np.asarray(is_free & (entities["hp"] > 0))


class PolicyDriver:
    """The policies at play in one episode."""

    def __init__(self, policies: Mapping[str, Policy], rules: Rules, seed: int) -> None:
        self._policies, self._rules = policies, rules
        self._random = np.random.default_rng(seed)
        self._held = ACTIONS.empty(ENTITY_SLOTS)
        self._held["driver"] = Driver.POLICY

    def actions(self, state: State, cells: Rows, among: Rows | None = None) -> Rows:
        """This tick's rows of `actions` for all living non-heroes, or for those whose slot is true in `among`."""
        return self.drive([(self, state, cells, np.ones(ENTITY_SLOTS, bool) if among is None else among)])[0]

    @classmethod
    def drive(cls, worlds: Sequence[tuple[Self, State, Rows, Rows]]) -> list[Rows]:
        """`actions` in several worlds that share their policies, with one call to each."""
        drivers, states, cells, among = zip(*worlds, strict=True)
        entities, held = (
            join_rows(tables).reshape(-1, ENTITY_SLOTS)
            for tables in ([state.entities for state in states], [driver._held for driver in drivers])
        )
        slots, ticks = np.arange(ENTITY_SLOTS), np.array([state.world["tick"] for state in states])
        driven = (entities["hp"] > 0) & (slots >= HERO_SLOTS) & np.array(among) & (entities["team"] < len(ROLES))
        is_free = free_to_act(entities)
        lets_go = ~is_free | (held["entity_id"] != entities["entity_id"])
        held["move"][lets_go] = held["button"][lets_go] = 0
        held["entity_id"] = entities["entity_id"]
        # Slots take turns, so that the whole crowd does not turn on the same tick.
        is_due = driven & is_free & ((slots + ticks) % DECISION_TICKS == 0)
        for team, role in enumerate(ROLES):
            due = is_due & (entities["team"] == team)
            if busy := np.flatnonzero(due.any(1)).tolist():
                sensed = [sense(states[one], drivers[one]._rules, cells[one], slots[due[one]]) for one in busy]
                features, mirrors = map(np.concatenate, zip(*sensed, strict=True))
                with one_thread():
                    log_chances = _judge(drivers[0]._policies[role], features)[0]
                # Each world draws from its own stream, so that its company changes nothing.
                noise = [
                    drivers[one]._random.gumbel(size=(len(own.mirrors), ACTION_COUNT))
                    for one, own in zip(busy, sensed, strict=True)
                ]
                chosen = (log_chances + np.concatenate(noise)).argmax(-1)
                held["move"][due], held["button"][due] = decode_actions(chosen, mirrors)
        for driver, own in zip(drivers, held, strict=True):
            driver._held = own
        return [own.compress(flags) for own, flags in zip(held, driven, strict=True)]


def load_policies(models: str | Path, vocabulary: Words = VOCABULARY) -> dict[str, Policy]:
    """By role, on the CPU."""
    policies = {}
    for role in ROLES:
        card = read_card(models, f"policies/{role}").within(vocabulary, "this game")
        policies[role] = new_policy(parsed(PolicyShape, card.config["network"], CARD), len(vocabulary["kind"])).eval()
        load_weights(policies[role], models, card.name, card.vocabulary)
    return policies
