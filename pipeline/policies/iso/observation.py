"""What a monster or companion senses: itself, whom it attends to, and its surroundings. It is told no route.

Everything is mirrored so that the one it attends to lies between +x and the +x+y diagonal. The game is all but
symmetric, so each example then teaches eight.
"""

from typing import NamedTuple

import numpy as np

from ....engine_bridge.compilation import Record, kernel, subkernel
from ....engine_bridge.iso.codes import Block, Branch, Button, Team
from ....engine_bridge.iso.drivers.tactics import (
    ANYWHERE,
    COMPANION_SIGHT,
    LEASH,
    MONSTER_SIGHT,
    gap_between,
    nearest_enemy,
    nearest_of,
)
from ....engine_bridge.iso.dynamics.combat import is_ready
from ....engine_bridge.iso.dynamics.move import ground_fits, stops_shot
from ....engine_bridge.iso.geometry import CELL, LEVEL_PIXELS, STEP_X, STEP_Y
from ....engine_bridge.iso.kinematics import direction_of, is_on_map, stride
from ....engine_bridge.iso.rulebook import KINDS, Rules
from ....engine_bridge.iso.slots import NO_SLOT, is_alive
from ....engine_bridge.iso.state import HERO_SLOTS, State
from ....engine_bridge.records import Rows
from ..network import CELLS_BEHIND, WINDOW, Policy, PolicyShape

RAY_STEP, RAY_STEPS = 12, 16
MOVE_COUNT = 9
ACTION_COUNT = MOVE_COUNT * len(Button)

OBSERVATION = np.dtype(
    [
        ("kind", "f4", len(KINDS)),
        ("last_branch", "f4", len(Branch)),
        ("facing", "f4", 8),
        ("ready", "f4", len(Button)),
        ("in_cell", "f4", 2),
        ("focus_is", "f4", 2),  # an enemy; a hero to follow
        ("focus", "f4", 8),
        ("focus_range", "f4", 16),
        ("clearance", "f4", 8),  # how far it could walk in each direction
        ("is_walled", "f4", 8),
        ("is_crowded", "f4", 8),
        ("focus_cell", "f4", 2),  # cells ahead and aside
        ("blocked_cells", "f4", (WINDOW, WINDOW)),
        ("cell_heights", "f4", (WINDOW, WINDOW)),
    ]
)
FEATURES = OBSERVATION.itemsize // 4
FACTS = FEATURES - 2 - 2 * WINDOW * WINDOW
"""How many features come before the three fields that a planner reads."""

FLIP_X, FLIP_Y, SWAP = 1, 2, 4


class Sensed(NamedTuple):
    features: Rows
    """float32 [entities, FEATURES]. An added kind sets the flag of the one it is like, and after those one more."""
    mirrors: Rows
    """For each entity, the bits of the mirroring that its features and actions are under."""


def _mirrored_moves(mirror: int) -> list[int]:
    steps = list(zip(STEP_X, STEP_Y, strict=True))
    flipped = [(-dx if mirror & FLIP_X else dx, -dy if mirror & FLIP_Y else dy) for dx, dy in steps]
    return [0] + [1 + steps.index(step[::-1] if mirror & SWAP else step) for step in flipped]


_TO_MIRROR = np.array([_mirrored_moves(mirror) for mirror in range(8)])
_FROM_MIRROR = np.argsort(_TO_MIRROR, axis=1)


def encode_actions(moves: Rows, buttons: Rows, mirrors: Rows) -> Rows:
    """The network's action numbers for these controller inputs."""
    return np.asarray(buttons.astype(np.int64) * MOVE_COUNT + _TO_MIRROR[mirrors, moves])


def decode_actions(actions: Rows, mirrors: Rows) -> tuple[Rows, Rows]:
    """Moves and buttons."""
    return _FROM_MIRROR[mirrors, actions % MOVE_COUNT], actions // MOVE_COUNT


def new_policy(shape: PolicyShape, kinds: int) -> Policy:
    """For a game with so many kinds. One that it has yet to learn then plays as the kind that it is like."""
    return Policy(shape, kinds - len(KINDS) + FACTS, ACTION_COUNT, kinds)


def sense(state: State, rules: Rules, cells: Rows, slots: Rows) -> Sensed:
    rows, mirrors = np.zeros(len(slots), OBSERVATION), np.zeros(len(slots), np.int64)
    _sense_all(state, rules, cells, slots.astype(np.int64), rows, mirrors)
    added = state.entities["kind"][slots, None] == np.arange(len(KINDS), len(rules.kinds))
    features = rows.view(np.float32).reshape(len(slots), FEATURES)
    return Sensed(np.hstack([features[:, : len(KINDS)], added, features[:, len(KINDS) :]]), mirrors)


@kernel
def _sense_all(state: State, rules: Rules, cells: Rows, slots: Rows, rows: Rows, mirrors: Rows) -> None:
    for index in range(len(slots)):
        entity, row = state.entities[slots[index]], rows[index]
        focus = _focus_of(state, entity)
        dx, dy = stride(entity.facing, CELL)
        if focus != NO_SLOT:
            dx, dy = state.entities[focus].x - entity.x, state.entities[focus].y - entity.y
        mirror = mirrors[index] = (dx < 0) * FLIP_X + (dy < 0) * FLIP_Y + (abs(dy) > abs(dx)) * SWAP
        _sense_self(entity, mirror, rules, row)
        if focus != NO_SLOT:
            _sense_focus(entity, state.entities[focus], mirror, rules, cells, row)
        _sense_obstacles(state, entity, mirror, rules, cells, row)
        _sense_cells(entity, mirror, cells, row)


@subkernel
def _focus_of(state: State, entity: Record) -> int:
    """A monster attends to an enemy in sight; a companion to one that is near, or else to the nearest hero."""
    if entity.team == Team.MONSTERS:
        return nearest_enemy(state, entity, MONSTER_SIGHT * (2 if entity.hp < entity.max_hp else 1))
    leader = nearest_of(state.entities[:HERO_SLOTS], entity, Team.HEROES, ANYWHERE)
    enemy = nearest_enemy(state, entity, COMPANION_SIGHT)
    is_left_behind = leader != NO_SLOT and gap_between(entity, state.entities[leader]) >= LEASH
    return leader if enemy == NO_SLOT or is_left_behind else enemy


@subkernel
def _sense_self(entity: Record, mirror: int, rules: Rules, row: Record) -> None:
    row.kind[rules.kinds[entity.kind].origin] = row.last_branch[entity.branch] = 1
    row.facing[_TO_MIRROR[mirror, entity.facing + 1] - 1] = 1
    for button in range(1, len(row.ready)):
        row.ready[button] = is_ready(entity, button, rules)
    across, down = entity.x % CELL - CELL // 2, entity.y % CELL - CELL // 2
    swapped = 1 if mirror & SWAP else 0
    row.in_cell[swapped] = (-across if mirror & FLIP_X else across) / 16
    row.in_cell[1 - swapped] = (-down if mirror & FLIP_Y else down) / 16


@subkernel
def _sense_focus(entity: Record, focus: Record, mirror: int, rules: Rules, cells: Rows, row: Record) -> None:
    dx, dy = focus.x - entity.x, focus.y - entity.y
    far, near = max(abs(dx), abs(dy), 1), min(abs(dx), abs(dy))
    gap = max(gap_between(entity, focus) - rules.kinds[focus.kind].radius, 0)
    can_walk = can_shoot = True
    for along in range(RAY_STEP, min(far, MONSTER_SIGHT), RAY_STEP):
        x, y = entity.x + dx * along // far, entity.y + dy * along // far
        can_walk = can_walk and ground_fits(cells, x, y, rules.kinds[entity.kind].radius)
        can_shoot = can_shoot and not stops_shot(cells, x, y, entity.z)
    swapped = 1 if mirror & SWAP else 0
    row.focus_cell[swapped] = min(abs(focus.x // CELL - entity.x // CELL), WINDOW - CELLS_BEHIND - 1)
    row.focus_cell[1 - swapped] = min(abs(focus.y // CELL - entity.y // CELL), WINDOW - CELLS_BEHIND - 1)
    row.focus_is[1 if focus.team == entity.team else 0] = 1
    row.focus[0], row.focus[1], row.focus[2] = min(far / 256, 3), min(near / 256, 3), 2 * near / far
    row.focus[3], row.focus[4] = min(near / 32, 2), min((far - near) / 45, 2)  # off the axis; off the diagonal
    row.focus[5] = (focus.z + 0 - entity.z) / LEVEL_PIXELS
    row.focus[6], row.focus[7] = can_walk, can_shoot
    for band in range(len(row.focus_range)):
        row.focus_range[band] = min(max((gap - 24 - 20 * band) / 20, 0), 1)


@subkernel
def _sense_obstacles(state: State, entity: Record, mirror: int, rules: Rules, cells: Rows, row: Record) -> None:
    radius = rules.kinds[entity.kind].radius
    for direction in range(8):
        steps = 0
        while steps < RAY_STEPS:
            dx, dy = stride(direction, (steps + 1) * RAY_STEP)
            if not ground_fits(cells, entity.x + dx, entity.y + dy, radius):
                break
            steps += 1
        row.clearance[_TO_MIRROR[mirror, direction + 1] - 1] = 2 * steps / RAY_STEPS
        row.is_walled[_TO_MIRROR[mirror, direction + 1] - 1] = steps == 0
    for other in state.entities:
        dx, dy = other.x - entity.x, other.y - entity.y
        is_close = max(abs(dx), abs(dy)) < radius + rules.kinds[other.kind].radius + 2 * RAY_STEP
        if is_close and is_alive(other) and other.slot != entity.slot:
            row.is_crowded[_TO_MIRROR[mirror, direction_of(dx, dy) + 1] - 1] = 1


@subkernel
def _sense_cells(entity: Record, mirror: int, cells: Rows, row: Record) -> None:
    own_floor = entity.z / (LEVEL_PIXELS // 2)
    for aside in range(WINDOW):
        for ahead in range(WINDOW):
            across, down = (aside, ahead) if mirror & SWAP else (ahead, aside)
            x = entity.x + (across - CELLS_BEHIND) * (-CELL if mirror & FLIP_X else CELL)
            y = entity.y + (down - CELLS_BEHIND) * (-CELL if mirror & FLIP_Y else CELL)
            if is_on_map(cells, x, y) and cells[y // CELL, x // CELL].block == Block.NOTHING:
                row.cell_heights[aside, ahead] = (cells[y // CELL, x // CELL].floor - own_floor) / 2
            else:
                row.blocked_cells[aside, ahead] = 1
