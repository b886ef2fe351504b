"""What agents see, do and earn, against the engine's own state."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

from isoloom.engine_bridge import extras
from isoloom.engine_bridge.api import InputError, IsoloomError
from isoloom.engine_bridge.iso.codes import Block
from isoloom.engine_bridge.iso.picture.camera import IsoCamera
from isoloom.engine_bridge.iso.rulebook import BOSSES, KINDS
from isoloom.pipeline.environments import ACTIONS, HERO_CLASSES, REWARDS, STATE, HeroEnv, PartyEnv
from isoloom.pipeline.environments.party import EnvSettings
from support.arenas import arena, now
from support.tiled_maps import write_map

PAGE = (Path(__file__).parents[3] / "docs/environments.md").read_text(encoding="utf-8")
ROOM = ["........", "........", "........", "...#....", "~.......", "........"]


def act(move="none", button="none"):
    return ACTIONS.index((move, button))


def staged(*heroes, **settings):
    """An environment whose episode takes place in ROOM, with the first hero in cell (1, 1) facing along x."""
    env = PartyEnv(list(heroes), **settings)
    env.reset(seed=0)
    env._party._session = session = arena(ROOM, env._party.game.engine)
    for number, hero in enumerate(heroes):
        session.spawn(hero, 96, 96 + 64 * number, facing=3)
    return env, session


def until_the_end(env, action, steps=200):
    results = []
    while "hero_0" in env.agents and len(results) < steps:
        results.append(env.step({"hero_0": action}))
    return results


def test_an_action_is_held_for_the_step_s_ticks_and_an_agent_without_one_stands():
    env, session = staged("knight", "mage", ticks_per_step=5)
    env.step({"hero_0": np.int64(act("se"))})
    assert [now(session, hero)[["x", "y"]].tolist() for hero in (0, 1)] == [(96 + 5 * 9, 96), (96, 160)]


def test_the_state_vector_says_where_things_are():
    env, session = staged("knight")
    session.spawn("ogre", 96 + 256, 96 + 128)
    session.spawn("scout", 96, 96 + 64)
    seen = env.step({})[0]["hero_0"].view(STATE)[0]
    assert (seen["health"], seen["hero_class"].argmax(), seen["facing"].argmax()) == (1, 3, 3)
    assert seen["bodies"]["present"].sum() == 2 and seen["bodies"]["is_enemy"][:2].tolist() == [0, 1]
    assert seen["bodies"]["offset"][:2].tolist() == [[0, 0.125], [0.5, 0.25]]
    assert seen["blocked"][5 + 2, 5 + 2] == 1 and seen["blocked"][5 + 3, 5 - 1] == Block.WALKERS / 2
    assert seen["blocked"][5, 5] == 0 and seen["blocked"][:4].all()
    assert np.array_equal(env.state().view(STATE)[0], seen)
    assert 0.9 < env.step({"hero_0": act("se", "skill_2")})[0]["hero_0"].view(STATE)[0]["cooldowns"][1] <= 1


def test_pixels_and_render_are_the_compositor_s_views():
    env, session = staged("knight", "mage", observation="pixels", size=(80, 60), render_mode="rgb_array")
    seen = env.step({"hero_1": act("s")})[0]
    art = env._party.game.engine.make_art()
    small, full = (next(IsoCamera(art, size).film(session.record(), 1, [3])).pixels for size in ((80, 60), (640, 480)))
    assert np.array_equal(seen["hero_1"], small) and not np.array_equal(seen["hero_0"], small)
    assert np.array_equal(env.render()[:, 640:], full)


def test_a_kill_is_paid_to_the_killer():
    env, session = staged("knight", "mage", rules={"skills": {"slash": {"damage": 15}}}, max_steps=30)
    session.spawn("gnawer", 140, 96)
    results = until_the_end(env, act(button="attack"))
    assert sum(one[1]["hero_0"] for one in results) == pytest.approx(30 * 0.01 + 1)
    assert sum(one[1]["hero_1"] for one in results) == 0
    assert (len(results), results[-1][2]["hero_0"], results[-1][3]["hero_0"], env.agents) == (30, False, True, [])


def test_death_ends_one_agent_s_episode_and_the_others_go_on():
    env, session = staged("mage", "knight", rewards={"deaths": -7, "damage_taken": 0})
    with session.editing() as state:
        state.entities["hp"][0] = 1
    session.set_style(session.spawn("gnawer", 140, 80), "aggressive")
    _, rewards, ended, cut_short, infos = until_the_end(env, act())[-1]
    assert (rewards["hero_0"], infos["hero_0"]["deaths"], now(session, 0)["hp"]) == (-7, 1, 0)
    assert (ended, any(cut_short.values())) == ({"hero_0": True, "hero_1": False}, False)
    assert list(env.step({"hero_0": 0, "hero_1": 0})[0]) == env.agents == ["hero_1"]


def test_the_boss_and_its_portal_pay_the_whole_party_and_end_the_episode():
    env, session = staged("knight", "mage", rules={"skills": {"slash": {"damage": 1000}}})
    session.spawn(BOSSES["meadow"], 150, 96)
    assert env.step({})[0]["hero_0"].view(STATE)[0]["goal"].tolist() == [54 / 4096, 0]
    fight = until_the_end(env, act(button="attack"), steps=30)
    assert fight[-1][0]["hero_0"].view(STATE)[0]["portal_open"] == 1
    results = fight + until_the_end(env, act("se"))
    assert results[-1][2] == {"hero_0": True, "hero_1": True}
    assert sum(one[1]["hero_1"] for one in results) == REWARDS["bosses"] + REWARDS["portals"]


def test_allies_play_by_themselves_in_a_populated_area():
    env = HeroEnv("archer", allies=2)
    assert env.reset(seed=4)[1] == {"hero_class": HERO_CLASSES.index("archer"), **dict.fromkeys(REWARDS, 0)}
    entities = env._party.session.state.entities
    before = entities[["x", "y"]][:3].tolist()
    for _ in range(10):
        env.step(act())
    assert [now != then for now, then in zip(entities[["x", "y"]][:3].tolist(), before, strict=True)] == [0, 1, 1]
    assert (entities["hp"][4:] > 0).sum() >= 16 and {KINDS[kind] for kind in entities["kind"]} & {*BOSSES.values()}


def test_the_smallest_population_is_the_boss_alone():
    env = PartyEnv(1, population=1)
    env.reset(seed=0)
    (other,) = [KINDS[kind] for kind in env._party.session.state.entities["kind"][4:] if kind]
    assert other in BOSSES.values()


def test_a_tiled_map_is_played_and_drawn(tmp_path):
    env = HeroEnv(maps=write_map(tmp_path), observation="pixels")
    assert env.reset(seed=0)[0].any() and env.step(act("se"))[0].any()
    assert env._party.session.map.cells.shape == (20, 24)


def test_memory_does_not_grow_with_the_episode():
    env, session = staged("knight", ticks_per_step=30, max_steps=200)
    held = [sum(rows.nbytes for rows, _ in session._buffers) for _ in range(200) if env.step({})]
    assert session.tick == 6_000 and held[-1] == held[0] and len(session.record().tables["world"]) == 1


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        ({"heroes": 5}, "at most 4"),
        ({"heroes": 3, "allies": 2}, "at most 4"),
        ({"heroes": True}, "a list of classes"),
        ({"heroes": "mage"}, "a list of classes"),
        ({"heroes": ["maeg"]}, "Did you mean 'mage'"),
        ({"observaton": "pixels"}, "Did you mean 'observation'"),
        ({"observation": "rgb"}, "'state' or 'pixels'"),
        ({"ticks_per_step": 0}, "ticks_per_step"),
        ({"size": (0, 5)}, "size"),
        ({"rewards": {"kill": 1}}, "Did you mean 'kills'"),
        ({"rewards": {"kills": float("nan")}}, "finite"),
        ({"render_mode": "human"}, "rgb_array"),
        ({"models": "nowhere"}, "holds no simulator"),
        ({"learned": "simulator"}, "needs the folder"),
        ({"maps": ["nowhere.tmx"]}, "nowhere.tmx"),
    ],
)
def test_bad_arguments_are_named(arguments, saying):
    with pytest.raises(InputError, match=saying):
        PartyEnv(**arguments)


def test_bad_calls_are_named_and_change_nothing():
    with pytest.raises(InputError, match=r"reset\(\) first"):
        PartyEnv().step({})
    with pytest.raises(InputError, match=r"reset\(\) first"):
        HeroEnv().step(0)
    env, session = staged("knight")
    for action in (45, -1, 1.5, "attack", None, [1, 2]):
        with pytest.raises(InputError, match="from 0 to 44"):
            env.step({"hero_0": action})
    with pytest.raises(InputError, match="Unknown agent"):
        env.step({0: 0})
    with pytest.raises(InputError, match="by agent"):
        env.step([0])
    with pytest.raises(InputError, match="0 or more"):
        env.reset(seed=-1)
    with pytest.raises(InputError, match="use PartyEnv"):
        HeroEnv(heroes=2)
    assert session.tick == 0


def test_heroes_may_come_from_numpy():
    assert PartyEnv(np.int64(2)).possible_agents == ["hero_0", "hero_1"]
    assert HERO_CLASSES[PartyEnv(np.array(["mage"])).reset()[1]["hero_0"]["hero_class"]] == "mage"


def test_without_the_extra_the_import_gives_the_install_command(monkeypatch):
    monkeypatch.delitem(sys.modules, "isoloom.pipeline.environments")
    monkeypatch.setattr(extras, "find_spec", lambda package: None)
    with pytest.raises(IsoloomError, match=r'pip install "\.\[agents\]"'):
        import isoloom.pipeline.environments  # noqa: F401


def test_the_page_has_every_setting_every_part_of_the_vector_and_every_reward():
    first_cells = set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|([^|]*)\|", PAGE, re.MULTILINE))))
    assert {*EnvSettings.model_fields, *STATE.names, *REWARDS} <= first_cells
    assert f"{STATE.itemsize // 4} float32" in PAGE
    assert all(f"| `{name}` | {weight:g} |".replace("-", "−") in PAGE for name, weight in REWARDS.items())
