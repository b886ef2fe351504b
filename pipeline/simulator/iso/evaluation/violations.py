"""Finds where a record breaks the game's rules, from its rows and maps alone."""

import numpy as np

from .....engine_bridge.iso.geometry import CELL
from .....engine_bridge.iso.rulebook import PORTAL_EFFECT, Rules
from .....engine_bridge.iso.state import EMPTY, ENTITY_SLOTS, NEVER
from .....engine_bridge.records import EpisodeRecord, Rows
from ..scene import Numbers

RULES = {
    "inside_wall": "Its body covers a cell that stops walkers, hangs over a cliff, or leaves the map",
    "inside_body": "Its body overlaps another living one",
    "damage_from_nowhere": "It took damage that the enemy effects which were due and in reach cannot add up to",
    "moved_while_rooted": "It moved while stunned or using a skill, and was neither thrown nor dashing",
    "effect_from_nowhere": "It released an effect without finishing a wind-up",
}


def count_violations(record: EpisodeRecord, rules: Rules) -> dict[str, int]:
    """Entity-ticks: all that are alive, those that break each rule, and those that break any."""
    grid = np.zeros((record.ticks + 1, ENTITY_SLOTS), record.tables["entities"].dtype)
    grid[record.tables["entities"]["tick"], record.tables["entities"]["slot"]] = record.tables["entities"]
    is_alive = (grid["kind"] != EMPTY) & (grid["died_at"] == NEVER)
    before, after = grid[:-1], grid[1:]
    same_area = (np.diff(record.tables["world"]["area"]) == 0)[:, None]
    goes_on = is_alive[:-1] & same_area & (before["entity_id"] == after["entity_id"]) & (after["kind"] != EMPTY)
    radius = rules.kinds["radius"][grid["kind"]]
    broken = {
        "inside_wall": (_inside_wall(record, grid, radius) & is_alive)[1:],
        "inside_body": _inside_body(grid, radius, is_alive)[1:],
        "damage_from_nowhere": goes_on & (after["damage"] > _damage_in_reach(record, grid, radius, rules)[:-1]),
        "moved_while_rooted": goes_on & _moved_while_rooted(before, after, rules),
        "effect_from_nowhere": goes_on & _released(record, grid)[1:] & (before["windup"] != 1),
    }
    counts = {name: int(flags.sum()) for name, flags in broken.items()}
    return {"entity_ticks": int(is_alive[1:].sum()), **counts, "any": int(np.any([*broken.values()], 0).sum())}


def _inside_wall(record: EpisodeRecord, grid: Rows, radius: Numbers) -> Numbers:
    inside = np.zeros(grid.shape, bool)
    for map_id, level in record.maps.items():
        ticks, (height, width) = record.tables["world"]["map_id"] == map_id, level.cells.shape
        x, y, reach = grid["x"][ticks], grid["y"][ticks], radius[ticks]
        columns = np.stack([x - reach, x - reach, x + reach - 1, x + reach - 1]) // CELL
        rows = np.stack([y - reach, y + reach - 1, y - reach, y + reach - 1]) // CELL
        corners = level.cells[rows.clip(0, height - 1), columns.clip(0, width - 1)]
        is_off_map = (columns < 0) | (columns >= width) | (rows < 0) | (rows >= height)
        inside[ticks] = (is_off_map | (corners["block"] > 0)).any(0) | (np.ptp(corners["floor"], 0) > 1)
    return inside


def _inside_body(grid: Rows, radius: Numbers, is_alive: Numbers) -> Numbers:
    apart = np.maximum(*(abs(grid[axis][:, :, None] - grid[axis][:, None]) for axis in "xy"))
    overlaps = (apart < radius[:, :, None] + radius[:, None]) & is_alive[:, None] & ~np.eye(ENTITY_SLOTS, dtype=bool)
    inside: Numbers = overlaps.any(2) & is_alive
    return inside


def _damage_in_reach(record: EpisodeRecord, grid: Rows, radius: Numbers, rules: Rules) -> Numbers:
    effects = record.tables["effects"]
    pulse = rules.skills["pulse"][effects["kind"]]
    effects = effects[(effects["fade"] == 0) & (np.where(pulse, effects["age"] % pulse.clip(1), effects["age"]) == 0)]
    skill, bodies = rules.skills[effects["kind"]][:, None], grid[effects["tick"]]
    squared = sum((bodies[axis].astype(np.int64) - effects[axis][:, None]) ** 2 for axis in "xy")
    reaches = (squared <= (skill["radius"] + radius[effects["tick"]]) ** 2) & (
        bodies["team"] != effects["team"][:, None]
    )
    damage = np.zeros(grid.shape, np.int64)
    np.add.at(damage, effects["tick"], reaches * skill["damage"])
    return damage


def _moved_while_rooted(before: Rows, after: Rows, rules: Rules) -> Numbers:
    is_dashing = (rules.skills["dash"][before["skill"]] > 0) & (before["windup"] == 0) & (before["active"] > 0)
    is_rooted = ((before["stun"] > 0) | ((before["skill"] != EMPTY) & ~is_dashing)) & (before["knockback"] == 0)
    moved: Numbers = is_rooted & ((before["x"] != after["x"]) | (before["y"] != after["y"]))
    return moved


def _released(record: EpisodeRecord, grid: Rows) -> Numbers:
    effects = record.tables["effects"]
    fresh = effects[(effects["age"] == 0) & (effects["kind"] > PORTAL_EFFECT)]
    released = np.zeros(grid.shape, bool)
    np.logical_or.at(released, fresh["tick"], grid["entity_id"][fresh["tick"]] == fresh["owner_id"][:, None])
    return released
