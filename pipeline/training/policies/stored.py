"""Loads trained policies."""

from pathlib import Path

from ....engine_bridge.iso.declaration import VOCABULARY
from ...models.policies.network import ROLES, Policy, PolicyShape
from ...models.settings import parsed
from ..checkpoints import CARD, load_weights, read_card


def load_policies(models: str | Path) -> dict[str, Policy]:
    """By role, on the CPU."""
    policies = {}
    for role in ROLES:
        card = read_card(models, f"policies/{role}")
        card.require_vocabulary(VOCABULARY, "this game")
        policies[role] = Policy(parsed(PolicyShape, card.config["network"], CARD)).eval()
        load_weights(policies[role], models, card.name)
    return policies
