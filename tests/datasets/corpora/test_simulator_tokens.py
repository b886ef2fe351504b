import subprocess
import sys

import numpy as np
import pytest

from isoloom.datasets.corpora.corpus import open_corpus
from isoloom.datasets.corpora.simulator import Tokenizer
from isoloom.engine_bridge.iso import state
from isoloom.engine_bridge.iso.codes import Block, Branch
from isoloom.engine_bridge.iso.declaration import MOVES
from isoloom.engine_bridge.iso.dynamics.decide import blank_bodies, decide
from isoloom.engine_bridge.iso.event_log import blank_log
from isoloom.engine_bridge.iso.rulebook import KINDS, build_rules
from isoloom.engine_bridge.iso.tokens import fields
from isoloom.engine_bridge.iso.tokens.samples import next_state
from isoloom.pipeline.world.live_tokens import History, LiveTokens
from support.arenas import arena, default_engine, events, press
from support.eventful_episodes import massacre, meddled, one_move, saga
from support.recorded_datasets import episode_of, recorded_dataset, tokenized
from support.tokens import by_slot, recorded_batch, recorded_samples

RULES = build_rules()
EPISODES = {"saga": lambda: saga(1), "other saga": lambda: saga(2), "meddled": lambda: meddled(3), "massacre": massacre}


def state_at(record, tick):
    return state.state_from_rows(*(record.at(table.name, tick) for table in state.STATE_TABLES))


def level_at(record, tick):
    return record.maps[int(record.at("world", tick)["map_id"][0])]


def named(batch, array):
    return array.named(batch[array.name])


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    records = [make() for make in EPISODES.values()]
    shards = [[episode_of(index, record, [(0, 0, record.ticks // 2 * 2)])] for index, record in enumerate(records)]
    dataset = recorded_dataset(tmp_path_factory.mktemp("simulator"), shards)
    tokenized(dataset, "simulator")
    return open_corpus(dataset, "simulator")


def stored(corpus, episode):
    """An episode's record, its samples as read from the files, and its edits."""
    number = list(EPISODES).index(episode)
    tables = corpus.read(corpus.dataset.shards[number].name, 0, edits=True)
    edits = np.rec.fromarrays(
        [tables["edits"][name] for name in state.INTERVENTIONS.dtype.names], state.INTERVENTIONS.dtype
    )
    return EPISODES[episode](), by_slot(tables), edits


def test_the_episodes_hold_everything_that_the_rebuild_must_survive():
    for kind in ("death", "respawn", "despawn", "heal", "shot_blocked", "portal_opened", "arrived"):
        assert len(events(saga(1), kind)) + len(events(saga(2), kind)), kind
    assert KINDS.index("wolf") in saga(1).tables["entities"]["kind"]
    assert len(events(massacre(), "death")) == 12
    assert len(np.unique(meddled(3).tables["interventions"]["tick"])) > 50


@pytest.mark.parametrize("episode", EPISODES)
def test_every_next_state_is_rebuilt_from_stored_tokens_and_labels(corpus, episode):
    record, batch, edits = stored(corpus, episode)
    assert len(batch["world"]) == record.ticks // 2 * 2
    for tick in range(len(batch["world"])):
        sample = {name: values[tick] for name, values in batch.items()}
        rebuilt = next_state(sample, RULES, record.maps.__getitem__, edits[edits["tick"] == tick])
        assert [rows.tobytes() for rows in rebuilt] == [rows.tobytes() for rows in state_at(record, tick + 1)], tick


@pytest.mark.parametrize("episode", EPISODES)
def test_labels_alone_suffice_wherever_nobody_intervened(corpus, episode):
    record, _, edits = stored(corpus, episode)
    assert set(edits["tick"]) <= set(record.tables["interventions"]["tick"])


def test_the_rebuild_imports_no_movement_collision_or_combat_code():
    script = "import sys, isoloom.engine_bridge.iso.tokens.declaration; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "isoloom.engine_bridge.iso.tokens.samples" in loaded
    assert "isoloom.engine_bridge.iso.update" in loaded
    assert [name for name in loaded if ".iso.dynamics" in name or ".iso.drivers" in name or ".iso.loop" in name] == []


@pytest.mark.parametrize("episode", EPISODES)
def test_labels_marked_as_known_are_what_the_dynamics_decided(corpus, episode):
    record, batch, _ = stored(corpus, episode)
    outcomes, impacts = named(batch, fields.OUTCOMES), named(batch, fields.IMPACTS)
    decided = state.OUTCOMES.empty(outcomes.size).reshape(outcomes.shape)
    decided_impacts = np.zeros(impacts.shape, np.uint8)
    for tick in range(len(outcomes)):
        now, inputs = state_at(record, tick), state.ACTIONS.empty(state.ENTITY_SLOTS)
        slots = {row["entity_id"]: row["slot"] for row in record.at("entities", tick)}
        for action in record.at("actions", tick):
            inputs[slots[action["entity_id"]]] = action
        decisions = state.Decisions(decided[tick], decided_impacts[tick])
        decide(now, inputs, decisions, blank_bodies(), RULES, level_at(record, tick).cells, blank_log())
    for name in state.OUTCOMES.dtype.names:
        known = outcomes["known" if name in ("branch", "facing", "launch", "damage", "hit_by") else "all_known"] == 1
        assert np.array_equal(outcomes[name][known], decided[name][known]), name
    assert np.array_equal(impacts["impact"][impacts["known"] == 1], decided_impacts[impacts["known"] == 1])
    assert outcomes["all_known"].sum() > 0.9 * np.count_nonzero(named(batch, fields.ENTITIES)["kind"][..., -1])


@pytest.mark.parametrize("history", [1, 4])
def test_live_worlds_that_know_no_future_get_the_corpus_s_inputs(history):
    record, tokens = saga(1), LiveTokens(default_engine(), history)
    tokenizer, entities = Tokenizer(default_engine(), history), record.tables["entities"]
    heroes = entities[entities["slot"] == 1]
    respawn = int(heroes["tick"][1:][np.diff(heroes["died_at"]) < 0][0])
    worlds = {557: History(), respawn - 8: History()}  # The first goes through a portal.
    for step in range(43):
        ticks = {first + step: own for first, own in worlds.items()}
        batch = tokens.batch(
            [(own, state_at(record, at), record.at("actions", at), level_at(record, at)) for at, own in ticks.items()]
        )
        for sample, tick in enumerate(ticks if step >= 3 else ()):
            for name, recorded in tokenizer.batch(record, tick, tick + 1).tables.items():
                live, own = batch.tables[name], batch.tables[name].sample == sample
                columns = [each for each in recorded.now.dtype.names if not each.startswith(("label_", "_"))]
                assert live.now.dtype.descr == [(each, recorded.now.dtype[each].str) for each in columns]
                assert live.now[own].tolist() == recorded.now[columns].tolist()
                assert live.past[own].tolist() == recorded.past[columns].tolist()
                assert np.array_equal(live.existed[own], recorded.existed)


def test_an_unpadded_batch_holds_what_the_arrays_by_slot_do(corpus):
    record, padded, _ = stored(corpus, "saga")
    tokens, living = (
        recorded_batch(record, 0, len(padded["world"])).tables["entities"],
        named(padded, fields.ENTITY_KEYS),
    )
    places = np.nonzero(living["died_at"] == state.NEVER)
    assert (tokens.sample.tolist(), tokens.now["slot"].tolist()) == tuple(axis.tolist() for axis in places)
    history = named(padded, fields.ENTITIES)[places]
    assert np.array_equal(tokens.existed, history["kind"][:, :-1] > 0) and not tokens.existed.all()
    for name in ("kind", "hp", "move", "branch"):
        assert np.array_equal(np.column_stack([tokens.past[name], tokens.now[name]]), history[name])
    for name in ("block", "floor"):
        cells = np.column_stack([tokens.map[f"{name}_{cell}"] for cell in range(9)])
        assert np.array_equal(cells, named(padded, fields.TERRAIN)[places][name])


def test_any_recorded_ticks_give_the_corpus_s_samples(corpus):
    record, batch, _ = stored(corpus, "saga")
    for name, values in recorded_samples(record, 100, 140).items():
        assert np.array_equal(values, batch[name][100:140]), name


def test_history_follows_an_entity_and_never_its_slot_s_earlier_holder_or_area(corpus):
    record, batch, _ = stored(corpus, "saga")
    tokens, areas = named(batch, fields.ENTITIES), record.tables["world"]["area"]
    rows = {(row["tick"], row["entity_id"]): row for row in record.tables["entities"]}
    for now in record.between("entities", 560, 600):
        for back in range(4):
            token, then = tokens[now["tick"], now["slot"], 3 - back], rows.get((now["tick"] - back, now["entity_id"]))
            if then is None or areas[then["tick"]] != areas[now["tick"]]:
                assert not any(token.tolist())
            else:
                expected = (then["kind"], then["hp"], then["x"] - now["x"], then["y"] - now["y"], then["x"] % 64)
                assert token[["kind", "hp", "dx", "dy", "cell_x"]].tolist() == expected
    assert areas[560] != areas[599]


def test_neighbours_and_nearby_effects_equal_a_plain_search(corpus):
    record, batch, _ = stored(corpus, "saga")
    found = 0
    for tick in range(200, 450, 5):
        living = [row for row in record.at("entities", tick) if row["hp"] > 0]
        for me in living:
            effects = [
                row
                for row in record.at("effects", tick)
                if not row["fade"] and RULES.skills["heal" if row["team"] == me["team"] else "damage"][row["kind"]]
            ]
            others = [row for row in living if row["slot"] != me["slot"]]
            for array, rows, table in (
                (fields.NEIGHBOURS, others, RULES.kinds),
                (fields.NEARBY_EFFECTS, effects, RULES.skills),
            ):
                offsets = [(int(row["kind"]), int(row["x"] - me["x"]), int(row["y"] - me["y"])) for row in rows]
                near = [each for each in offsets if max(map(abs, each[1:])) <= 512]
                near.sort(key=lambda each, table=table: max(map(abs, each[1:])) - table["radius"][each[0]])
                tokens = named(batch, array)[tick, me["slot"]][["kind", "dx", "dy"]].tolist()
                assert tokens == [*near, *[(0, 0, 0)] * 4][:4]
                found += bool(near) and array is fields.NEARBY_EFFECTS
    assert found > 20


def test_terrain_shows_walls_cliffs_and_the_map_s_edge():
    session = arena([".#^.", "..~.", "....", "...."])
    session.spawn("archer", 96, 96)
    session.spawn("mage", 32, 224)
    session.run(1)
    terrain = named(recorded_samples(session.record(), 0, 1), fields.TERRAIN)[0]
    wall, water = Block.EVERYTHING, Block.WALKERS
    assert terrain[0]["block"].tolist() == [0, wall, 0, 0, 0, water, 0, 0, 0]
    assert terrain[0]["rise"].tolist() == terrain[0]["floor"].tolist() == [0, 0, 2, 0, 0, 0, 0, 0, 0]
    assert terrain[1]["block"].tolist() == [wall, 0, 0, wall, 0, 0, wall, wall, wall]


def test_one_move_at_tick_7_is_the_action_and_label_of_7_and_the_state_of_8():
    batch = recorded_samples(one_move(tick=7), 0, 16)
    hero = named(batch, fields.ENTITIES)[:, 0, -1]
    assert np.flatnonzero(hero["move"]).tolist() == [7]
    assert np.flatnonzero(named(batch, fields.OUTCOMES)["branch"][:, 0] == Branch.WALK).tolist() == [7]
    assert np.flatnonzero(hero["branch"] == Branch.WALK).tolist() == [8]
    assert np.flatnonzero(np.diff(named(batch, fields.ENTITY_KEYS)["x"][:, 0], prepend=448)).tolist() == [8]


def test_every_input_survives_tokenizing():
    session, buttons = arena(), ("none", "attack", "skill_1", "skill_2", "skill_3")
    hero = session.spawn("mage", 448, 448)
    pressed = [(move, button) for move in range(len(MOVES)) for button in range(len(buttons))]
    for move, button in pressed:
        press(session, hero, MOVES[move], buttons[button])
    tokens = named(recorded_samples(session.record(), 0, len(pressed)), fields.ENTITIES)
    assert tokens[:, hero, -1][["move", "button"]].tolist() == pressed
