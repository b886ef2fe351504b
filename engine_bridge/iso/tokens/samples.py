"""The game's samples by slot, with history, the cells around and what is nearest; and the next state from one."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compilation import Record, kernel, subkernel
from ...records import MapRecord, Rows
from ...tokens.declaration import LABEL
from ...tokens.excerpts import Excerpt, join_rows, row_starts
from ...tokens.layout import Arrays, TokenArray, blank_samples, columns_of
from .. import state
from ..event_log import blank_log
from ..geometry import CELL
from ..rulebook import Rules, build_rules, concerns
from ..transition import FindMap, advance, apply_interventions, changes_between
from . import fields
from .fields import CELLS_AROUND, NEAR

Numbers = NDArray[np.int64]
_MIDDLE_DIGIT = 10 ** (CELLS_AROUND // 2)
_MOST_NEAREST = max(fields.NEAREST_BODIES, fields.NEAREST_EFFECTS)


class Things(NamedTuple):
    """The entities or the effects of many steps, a row each."""

    starts: Numbers
    facts: Rows
    keys: Rows
    labels: Rows
    blocks: NDArray[np.int32]
    floors: NDArray[np.int32]


class Steps(NamedTuple):
    world: Rows
    earlier: Numbers
    entities: Things
    effects: Things


class _Samples(NamedTuple):
    """A batch's arrays with named fields."""

    entities: Rows
    terrain: Rows
    neighbours: Rows
    nearby_effects: Rows
    effects: Rows
    effect_terrain: Rows
    effect_targets: Rows
    outcomes: Rows
    impacts: Rows
    entity_keys: Rows
    effect_keys: Rows
    world: Rows


class SlotSamples:
    layout = fields.LAYOUT

    def unpack(self, tables: Mapping[str, Arrays]) -> Steps:
        """Columns that are not stored are 0."""
        steps = tables["steps"]
        return Steps(
            fields.WORLD.gather(steps),
            steps["earlier"].astype(np.int64),
            _things(tables["entities"], steps["entities"], fields.ENTITIES, fields.ENTITY_KEYS, fields.OUTCOMES),
            _things(tables["effects"], steps["effects"], fields.EFFECTS, fields.EFFECT_KEYS, fields.IMPACTS),
        )

    def filler(self, batch: Arrays) -> Callable[[Numbers, Steps, Numbers], None]:
        samples = _Samples(**{array.name: array.named(batch[array.name]) for array in fields.LAYOUT})
        ranking = np.empty((2, _MOST_NEAREST), np.int64)
        return lambda rows, steps, places: _assemble(samples, rows, steps, places, ranking)


def samples_at(steps: Steps, places: Numbers, history: int) -> Arrays:
    batch = blank_samples(fields.LAYOUT, len(places), history)
    SlotSamples().filler(batch)(np.arange(len(places)), steps, places)
    return batch


def _things(columns: Arrays, counts: NDArray[Any], *arrays: TokenArray) -> Things:
    facts, keys, labels = arrays
    in_cell = {"cell_x": columns["x"] % CELL, "cell_y": columns["y"] % CELL}
    return Things(
        row_starts(counts),
        facts.gather(columns | in_cell),
        keys.gather(columns),
        labels.gather(columns, LABEL),
        np.array(columns["blocks"], np.int32),
        np.array(columns["floors"], np.int32),
    )


@kernel
def _assemble(out: _Samples, rows: Numbers, steps: Steps, places: Numbers, ranking: Numbers) -> None:
    entities, effects = steps.entities, steps.effects
    for index in range(len(rows)):
        row, step = rows[index], places[index]
        out.world[row] = steps.world[step]
        for me in range(entities.starts[step], entities.starts[step + 1]):
            slot = entities.keys[me].slot
            out.entity_keys[row, slot] = entities.keys[me]
            out.outcomes[row, slot] = entities.labels[me]
            _note_terrain(out.terrain[row, slot], entities.blocks[me], entities.floors[me])
            if entities.facts[me].hp > 0:
                _note_neighbours(out.neighbours[row, slot], entities, me, step, ranking)
                _note_effects(out.nearby_effects[row, slot], entities, me, effects, step, ranking)
        _note_history(out.entities[row], out.entity_keys[row], entities, step, steps.earlier[step])
        for me in range(effects.starts[step], effects.starts[step + 1]):
            slot = effects.keys[me].slot
            out.effects[row, slot] = effects.facts[me]
            out.effect_keys[row, slot] = effects.keys[me]
            out.impacts[row, slot] = effects.labels[me]
            _note_terrain(out.effect_terrain[row, slot], effects.blocks[me], effects.floors[me])
            _note_targets(out.effect_targets[row, slot], effects, me, entities, step, ranking)


@subkernel
def _note_history(tokens: Rows, now: Rows, entities: Things, step: int, earlier: int) -> None:
    last = tokens.shape[1] - 1
    for back in range(min(earlier, last) + 1):
        for row in range(entities.starts[step - back], entities.starts[step - back + 1]):
            then = entities.keys[row]
            taken = back == 0 or tokens[then.slot, last].kind != 0
            if taken and now[then.slot].entity_id == then.entity_id:
                tokens[then.slot, last - back] = entities.facts[row]
                tokens[then.slot, last - back].dx = then.x - now[then.slot].x
                tokens[then.slot, last - back].dy = then.y - now[then.slot].y


@subkernel
def _note_terrain(cells: Rows, blocks: int, floors: int) -> None:
    middle = floors // _MIDDLE_DIGIT % 10
    for cell in range(CELLS_AROUND - 1, -1, -1):
        cells[cell].block, cells[cell].floor, cells[cell].rise = blocks % 10, floors % 10, floors % 10 - middle
        blocks, floors = blocks // 10, floors // 10


@subkernel
def _note_neighbours(tokens: Rows, entities: Things, me: int, step: int, ranking: Numbers) -> None:
    found = 0
    for other in range(entities.starts[step], entities.starts[step + 1]):
        if other != me and entities.facts[other].hp > 0:
            found = _rank(ranking, found, len(tokens), entities.keys[me], entities, other)
    for place in range(found):
        token, other = tokens[place], ranking[0, place]
        _note_relation(token, entities, me, entities, other)
        token.earlier = other < me
        token.move, token.branch = entities.facts[other].move, entities.facts[other].branch


@subkernel
def _note_effects(tokens: Rows, entities: Things, me: int, effects: Things, step: int, ranking: Numbers) -> None:
    found = 0
    for other in range(effects.starts[step], effects.starts[step + 1]):
        if _may_strike(effects.facts[other], entities.facts[me]):
            found = _rank(ranking, found, len(tokens), entities.keys[me], effects, other)
    for place in range(found):
        token, other = tokens[place], ranking[0, place]
        _note_relation(token, entities, me, effects, other)
        effect = effects.facts[other]
        token.facing, token.age, token.beat = effect.facing, effect.age, effect.beat


@subkernel
def _note_targets(tokens: Rows, effects: Things, me: int, entities: Things, step: int, ranking: Numbers) -> None:
    found = 0
    for other in range(entities.starts[step], entities.starts[step + 1]):
        if _may_strike(effects.facts[me], entities.facts[other]):
            found = _rank(ranking, found, len(tokens), effects.keys[me], entities, other)
    for place in range(found):
        _note_relation(tokens[place], effects, me, entities, ranking[0, place])


_concerns = subkernel(concerns)


@subkernel
def _may_strike(effect: Record, entity: Record) -> bool:
    is_live = effect.fade == 0 and entity.hp > 0
    return bool(is_live and _concerns(effect.team == entity.team, effect.heals != 0, effect.harms != 0))


@subkernel
def _note_relation(token: Record, mine: Things, me: int, theirs: Things, other: int) -> None:
    token.kind, token.radius = theirs.facts[other].kind, theirs.facts[other].radius
    token.dx = theirs.keys[other].x - mine.keys[me].x
    token.dy = theirs.keys[other].y - mine.keys[me].y
    token.dz = theirs.facts[other].z - mine.facts[me].z
    token.enemy = theirs.facts[other].team != mine.facts[me].team


@subkernel
def _rank(ranking: Numbers, found: int, room: int, origin: Record, things: Things, row: int) -> int:
    """Insert a row among the nearest so far (rows in `ranking[0]`, gaps in `ranking[1]`); say how many there are."""
    distance = max(abs(things.keys[row].x - origin.x), abs(things.keys[row].y - origin.y))
    gap = distance - things.facts[row].radius
    if distance > NEAR or (found == room and gap >= ranking[1, room - 1]):
        return found
    place = min(found, room - 1)
    while place > 0 and ranking[1, place - 1] > gap:
        ranking[0, place], ranking[1, place] = ranking[0, place - 1], ranking[1, place - 1]
        place -= 1
    ranking[0, place], ranking[1, place] = row, gap
    return min(found + 1, room)


def next_state(sample: Arrays, rules: Rules, find_map: FindMap, edits: Rows | None = None) -> state.State:
    """State t + 1 from the sample of tick t (one row of a batch), with no movement, collision or combat code.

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


def left_to_set(rules: Rules, excerpt: Excerpt, tables: Mapping[str, Arrays]) -> Arrays:
    """The edits that follow the steps whose labels the record hides.

    The recorded interventions will not do: they overwrite values, so the labels read off them may lead elsewhere.
    """
    entities = tables["entities"]
    is_hidden = (entities["died_at"] == state.NEVER) & ~entities[LABEL + "known"]
    doubtful = np.union1d(excerpt.table("interventions").steps, excerpt.table("entities").steps[is_hidden])
    found, episodes = [state.INTERVENTIONS.empty()], [np.zeros(0, np.int64)]
    if len(doubtful):
        steps = SlotSamples().unpack(tables)
        for step in doubtful.tolist():
            record, batch = excerpt.record_at(step), samples_at(steps, np.array([step]), 1)
            rebuilt = next_state({name: values[0] for name, values in batch.items()}, rules, record.maps.__getitem__)
            tick = int(rebuilt.world["tick"][0])
            recorded = state.state_from_rows(*(record.at(table.name, tick) for table in state.STATE_TABLES))
            found.append(changes_between(rebuilt, recorded, tick - 1))
            episodes.append(np.full(len(found[-1]), excerpt.episode_ids[step]))
    return {"episode_id": np.concatenate(episodes), **columns_of(join_rows(found), state.INTERVENTIONS.fields)}


def warm_up() -> None:
    """Compile the kernels, by taking an empty world through one step."""
    nothing, one = np.zeros(0, np.int16), np.zeros(1, np.int64)
    things = dict.fromkeys(("x", "y", "blocks", "floors"), nothing)
    counts = dict.fromkeys(("earlier", "entities", "effects"), one)
    batch = samples_at(SlotSamples().unpack({"steps": counts, "entities": things, "effects": things}), one, 1)
    level = MapRecord(0, "", "", np.zeros((2, 2), state.CELLS.dtype), 0)
    next_state({name: values[0] for name, values in batch.items()}, build_rules(), lambda _: level)
