import itertools

import numpy as np
import pytest

from isoloom.engine_bridge.iso.codes import HERO_STYLES, Button, Driver, Mark
from isoloom.engine_bridge.iso.drivers.memory import Order, Task
from isoloom.engine_bridge.iso.looks import ENVIRONMENTS
from isoloom.engine_bridge.iso.rulebook import KINDS, MONSTERS, SKILLS
from isoloom.engine_bridge.protocol import EpisodeSetup
from support.arenas import arena, default_engine, events, history, match, now


@pytest.mark.parametrize(
    ("environment", "kind"), list(itertools.product(ENVIRONMENTS, ("archer", "ogre", "elder_bark")))
)
def test_a_body_of_any_size_finds_its_way_across_a_map(environment, kind):
    for pick in range(8):
        session = default_engine().begin(EpisodeSetup(pick))
        session.load_map(default_engine().pool_map("train", environment, pick))
        (y, x), (to_y, to_x) = (
            np.argwhere(session.map.cells["mark"] == m)[0] * 64 + 32 for m in (Mark.START, Mark.BOSS)
        )
        walker = session.spawn(kind, x, y)
        session.set_order(walker, Order(Task.WALK_TO, x=to_x, y=to_y))
        session.run(2000)
        assert abs(now(session, walker)["x"] - to_x) + abs(now(session, walker)["y"] - to_y) < 32, pick


@pytest.mark.parametrize("kind", KINDS[1:])
def test_every_kind_goes_round_a_wall_and_hits_its_enemy(kind):
    session = arena(["........."] * 2 + ["....#...."] * 4 + ["........."] * 2)
    fighter = session.spawn(kind, 160, 250)
    is_monster = now(session, fighter)["team"] == 1
    target = session.spawn("knight" if is_monster else MONSTERS[3], 400, 250)
    session.set_order(fighter, Order(Task.FIGHT))
    session.run(400)
    hits = events(session.record(), "hit")
    assert target in hits["target_id"][hits["source_id"] == fighter]


def test_matches_use_every_skill():
    used = {SKILLS[code] for seed in range(3) for code in events(match(seed, 18_000), "cast")["skill"]}
    assert used == set(SKILLS) - {"none", "portal"}


@pytest.mark.parametrize("style", HERO_STYLES)
def test_heroes_hold_keys_pause_and_press_too_early_like_people(style):
    record = match(1, 6000, (style,) * 4)
    actions = record.tables["actions"]
    actions = actions[actions["entity_id"] == 0]
    assert set(actions["driver"]) == {Driver[style.upper()]}
    holds = np.diff(np.flatnonzero(np.diff(actions["move"].astype(int))))
    assert 4 <= np.median(holds) <= 20
    assert holds.max() > 25
    assert 0.01 < (actions["move"] == 0).mean() < 0.4
    state = history(record, 0)[:-1]
    too_early = [(actions["button"] == Button[f"SKILL_{n}"]) & (state[f"cooldown_{n}"] > 0) for n in (1, 2, 3)]
    assert (np.any(too_early, axis=0) & (state["skill"] == 0)).any()
