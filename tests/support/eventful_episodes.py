"""Records in which everything that troubles a tokenizer happens."""

import functools

import numpy as np

from isoloom.engine_bridge.iso.codes import Portal
from isoloom.engine_bridge.iso.rulebook import BOSSES, KINDS, PORTAL_EFFECT
from isoloom.engine_bridge.protocol import EpisodeSetup
from support.arenas import arena, default_engine, press

_BOSS_KINDS = [KINDS.index(name) for name in BOSSES.values()]


def _started(seed):
    session = default_engine().begin(EpisodeSetup(seed))
    classes = ("conjurer", "brawler", "mage", "knight") if seed % 2 else ("archer", "conjurer", "knight", "brawler")
    session.start_match(classes, ("aggressive", "random", "novice", "aggressive"))
    return session


@functools.cache
def saga(seed):
    """A match with summons, heroes' deaths and respawns, the boss's death, and a trip through the portal."""
    session = _started(seed)
    session.run(450)
    with session.editing() as state:
        state.entities["hp"][1] = 0
        state.entities["hp"][np.isin(state.entities["kind"], _BOSS_KINDS)] = 0
    session.run(120 + seed % 2)
    with session.editing() as state:
        portal = state.effects[state.effects["kind"] == PORTAL_EFFECT][0]
        hero = state.entities[np.argmax(state.entities["hp"][:4])]
        hero["x"], hero["y"], hero["z"] = portal["x"], portal["y"], portal["z"]
    session.run(1)
    assert session.state.world["portal"][0] == Portal.ENTERED
    session.run(68 - seed % 2 + 1)
    return session.record()


@functools.cache
def meddled(seed):
    """A match in which something is changed, removed or revived by hand on most ticks."""
    session, random = _started(seed), np.random.default_rng(seed)
    session.run(200)
    for _ in range(100):
        session.run(int(random.integers(1, 3)))
        with session.editing() as state:
            slot = random.choice(np.flatnonzero(state.entities["kind"]))
            entity, choice = state.entities[slot], random.integers(6)
            if choice == 0 and slot >= 4:
                state.entities[slot] = np.zeros((), state.entities.dtype)
            elif choice == 1:
                state.effects[random.integers(4)] = np.zeros((), state.effects.dtype)
            elif choice == 2:
                entity["hp"], entity["died_at"] = entity["max_hp"], -1
            elif entity["hp"] and choice == 3:
                entity["hp"] = random.integers(2)
            elif entity["hp"]:
                entity["stun"], entity["slow"], entity["cooldown_1"], entity["facing"] = random.integers(8, size=4)
    return session.record()


@functools.cache
def massacre():
    """One blow kills more monsters than there is room for corpses."""
    session = arena()
    hero = session.spawn("brawler", 448, 448)
    for angle in np.linspace(0, 2 * np.pi, 12, endpoint=False):
        session.spawn("gnawer", 448 + 100 * np.cos(angle), 448 + 100 * np.sin(angle))
    with session.editing() as state:
        state.entities["hp"][4:16] = 1
    press(session, hero, button="skill_1", ticks=20)
    return session.record()


def death_at_the_end(ticks):
    """An episode of this length, at least 2, whose last action's step kills a monster."""
    session = arena()
    hero = session.spawn("brawler", 448, 448)
    monster = session.spawn("gnawer", 500, 448)
    slot = session.slot_of(monster)
    press(session, hero, button="skill_1", ticks=11)
    about_to_strike = session.state
    session = arena()
    with session.editing() as state:
        state.entities[:] = about_to_strike.entities
        state.entities["tick"], state.entities["hp"][slot] = 0, 1
        state.entities["windup"][hero] = ticks - 1
        state.world["next_entity_id"] = monster + 1
    press(session, hero, ticks=ticks)
    return session.record()


def one_move(tick=7, ticks=16):
    """A hero stands still, but for one step at this tick."""
    session = arena()
    hero = session.spawn("archer", 448, 448)
    for now in range(ticks):
        press(session, hero, move="se" if now == tick else "none")
    return session.record()
