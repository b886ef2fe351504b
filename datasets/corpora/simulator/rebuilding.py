"""The next state from one sample's tokens and labels, with no movement, collision or combat code."""

from ....engine_bridge.iso import state
from ....engine_bridge.iso.event_log import blank_log
from ....engine_bridge.iso.interventions import apply_interventions
from ....engine_bridge.iso.rulebook import Rules
from ....engine_bridge.iso.transition import FindMap, advance
from ....engine_bridge.records import Rows
from ..layout import Arrays
from . import fields


def next_state(sample: Arrays, rules: Rules, find_map: FindMap, edits: Rows | None = None) -> state.State:
    """State t + 1 from the sample of tick t (one row of a batch), whose labels may be a model's.

    `edits` are `interventions` rows for whatever changed the world from outside at the end of the step.
    """
    world = state_of(sample)
    inputs = fields.ENTITIES.rows(state.ACTIONS, sample["entities"][:, -1])
    outcomes = fields.OUTCOMES.rows(state.OUTCOMES, sample["outcomes"])
    impacts = fields.IMPACTS.named(sample["impacts"])["impact"].astype("u1")
    advance(world, inputs, state.Decisions(outcomes, impacts), rules, find_map, blank_log())
    if edits is not None:
        apply_interventions(world, edits)
    return world


def state_of(sample: Arrays) -> state.State:
    """The whole state at a sample's own tick."""
    world = fields.WORLD.rows(state.WORLD, sample["world"][None])
    entities = fields.ENTITIES.rows(state.ENTITIES, sample["entities"][:, -1])
    fields.ENTITY_KEYS.rows(state.ENTITIES, sample["entity_keys"], into=entities)
    effects = fields.EFFECTS.rows(state.EFFECTS, sample["effects"])
    fields.EFFECT_KEYS.rows(state.EFFECTS, sample["effect_keys"], into=effects)
    for rows in (entities, effects):
        rows["tick"][rows["kind"] != state.EMPTY] = world["tick"][0]
    return state.State(world, entities, effects)
