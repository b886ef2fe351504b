import numpy as np
import pyarrow.parquet as pq
import pytest

from isoloom.datasets.corpora.corpus import open_corpus
from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso import state
from isoloom.engine_bridge.iso.declaration import MOVES
from isoloom.engine_bridge.iso.prefix import fields
from isoloom.engine_bridge.iso.prefix.assembly import assemble, unpack_frames
from isoloom.engine_bridge.iso.prefix.drawing import draw_pair
from isoloom.engine_bridge.iso.prefix.live import LivePrefixes, recorded_prefixes
from isoloom.engine_bridge.iso.prefix.tokenizing import prefix_overflow
from isoloom.engine_bridge.tokens.layout import blank_samples
from support.arenas import arena, events, press
from support.eventful_episodes import one_move, saga
from support.recorded_datasets import episode_of, recorded_dataset, tokenized


def around(record, kind):
    return (int(events(record, kind)["tick"][-1]) - 5) // 2 * 2


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    """Full-size stored frames of a fight seen by all, a respawn and a portal; and the corpus's samples of them."""
    record = saga(1)
    cuts = [(player, 300, 24) for player in range(4)] + [(0, around(record, "arrived"), 12), (3, 0, 4)]
    cuts.append((int(events(record, "respawn")["target_id"][-1]), around(record, "respawn"), 12))
    dataset = recorded_dataset(
        tmp_path_factory.mktemp("renderer"), [[episode_of(0, record, cuts)]], "stored", (640, 480)
    )
    tokenized(dataset, "renderer")
    shard = dataset.shards[0]
    tables = open_corpus(dataset, "renderer").read(shard.name, 0)
    places = np.flatnonzero(tables["frames"]["sample"])
    batch = blank_samples(fields.LAYOUT, len(places), 1)
    assemble(batch, np.arange(len(places)), unpack_frames(tables, shard.map), places)
    return dataset, [{name: values[row, 0] for name, values in batch.items()} for row in range(len(places))]


def keys_of(prefix):
    return fields.FRAME_KEYS.named(prefix["frame_keys"])


def test_the_prefix_has_342_tokens(filmed):
    prefix = filmed[1][0]
    assert [len(prefix[array.name]) for array in fields.PREFIX] == [144, 36, 160, 1, 1]
    assert prefix["positions"].shape == (342, 2, 2)


def test_frames_drawn_from_the_prefix_alone_equal_the_stored_frames(filmed):
    dataset, prefixes = filmed
    assert len(prefixes) == (4 * 24 + 12 + 4 + 12) // 2
    assert any(prefix["effects"].any() for prefix in prefixes)
    for prefix in prefixes:
        drawn = draw_pair({array.name: prefix[array.name] for array in fields.PREFIX}, dataset.camera())
        for pixels, frame in zip(drawn, dataset.shards[0].stored_frames(keys_of(prefix)["frame"]), strict=True):
            assert np.array_equal(pixels, frame.pixels), keys_of(prefix)


def test_whole_matches_are_drawn_from_their_prefixes(filmed):
    camera = filmed[0].camera()
    for record in (saga(1), saga(2)):
        for number, start in enumerate(range(0, record.ticks - 1, 14)):
            prefix = {name: values[0, 0] for name, values in recorded_prefixes(record, [number % 4], start).items()}
            for pixels, frame in zip(
                draw_pair(prefix, camera), camera.film(record, number % 4, [start, start + 1]), strict=True
            ):
                assert np.array_equal(pixels, frame.pixels), start


def test_frame_numbers_are_those_of_the_views_table(filmed):
    dataset, prefixes = filmed
    views = dataset.shards[0].table("views", ["segment_id", "player", "tick", "frame"]).to_pylist()
    keys = [tuple(key[name] for name in views[0]) for prefix in prefixes for key in keys_of(prefix)]
    assert sorted(keys) == sorted(tuple(view.values()) for view in views)


def test_a_token_s_position_is_where_its_entity_is_drawn(filmed):
    dataset, prefixes = filmed
    record, checked = saga(1), 0
    for prefix in prefixes[:48:5]:
        key = keys_of(prefix)[1]
        outlines = next(dataset.camera().outlines(record, int(key["player"]), [int(key["tick"])]))
        slots = {row["entity_id"]: int(row["slot"]) for row in record.at("entities", key["tick"])}
        for entity_id, (left, top, right, bottom) in zip(outlines.entity_ids, outlines.boxes, strict=True):
            x, y = prefix["positions"][144 + slots[entity_id], 1]
            assert prefix["mask"][144 + slots[entity_id]] == 1
            if left > 0 and top > 0 and right < 640 and bottom < 480:
                assert left - 40 <= x <= right + 40 and top - 16 <= y <= bottom + 64
                checked += 1
    assert checked > 20


def test_the_map_token_nearest_the_focus_holds_the_hero_s_cell():
    session = arena(["." * 12] * 4 + ["...." + "." + "#" + "." * 6] + ["." * 12] * 7)
    session.map.cells["prop"][4, 5] = 7
    press(session, session.spawn("archer", 4 * 64 + 32, 4 * 64 + 32), ticks=2)
    batch = recorded_prefixes(session.record(), [0], 0)
    (token,), (cell,) = np.nonzero(fields.MAP.named(batch["map"])[0, 0]["prop"])
    assert cell == 5
    assert batch["positions"][0, 0, token].tolist() == [[320, 280]] * 2


def test_views_of_the_same_ticks_share_their_rows_and_no_cell_is_stored(filmed):
    folder = filmed[0].store.local_path / "corpora/renderer"
    entities = pq.read_table(folder / "entities").to_pydict()
    assert len(set(zip(entities["tick"], entities["slot"], strict=True))) == len(entities["tick"])
    assert pq.read_table(folder / "steps").num_rows == 24 + 12 + 4 + 12
    assert not any("ground" in pq.read_schema(file).names for file in folder.rglob("*.parquet"))


def test_cuts_are_marked_and_fall_between_pairs(filmed):
    cuts = [
        int(key["tick"])
        for p in filmed[1]
        for key, cut in zip(keys_of(p), fields.CAMERA.named(p["camera"])[0]["cut"], strict=True)
        if cut
    ]
    after = [int(events(saga(1), kind)["tick"][-1]) + 1 for kind in ("arrived", "respawn")]
    assert sorted(cuts) == sorted([0, *after])
    assert not any(tick % 2 for tick in cuts)


def test_a_live_world_gets_the_corpus_s_prefixes(filmed):
    record, live = saga(1), LivePrefixes()
    expected = {tuple(keys_of(prefix)[1][["player", "tick"]].tolist()): prefix for prefix in filmed[1]}
    for tick in range(299, 324):
        now = state.state_from_rows(*(record.at(table.name, tick) for table in state.STATE_TABLES))
        live.observe(now, record.maps[int(now.world["map_id"][0])], record.at("actions", tick - 1))
        if tick % 2 and tick > 300:
            batch = live.prefixes(range(4))
            for player in range(4):
                for array in (*fields.PREFIX, fields.POSITIONS, fields.MASK):
                    assert np.array_equal(batch[array.name][player, 0], expected[player, tick][array.name])


def test_one_move_at_tick_7_shows_in_frame_8():
    camera = fields.CAMERA.named(recorded_prefixes(one_move(tick=7), [0], 0, pairs=8)["camera"]).ravel()
    assert np.flatnonzero(camera["dx"]).tolist() == np.flatnonzero(camera["move"]).tolist() == [8]
    assert camera["move"][8] == MOVES.index("se")


def test_a_view_that_is_thrown_out_of_its_window_is_counted(tmp_path):
    record = saga(2)
    jump = int(record.tables["interventions"]["tick"][-1]) + 1
    assert jump % 2 == 0
    assert all(prefix_overflow(record, player, jump - 4, jump + 4) == {} for player in range(4))

    session = arena()
    hero = session.spawn("archer", 96, 96)
    press(session, hero, ticks=3)
    with session.editing() as edited:
        edited.entities["x"][hero] = 700
    press(session, hero, ticks=3)
    dataset = recorded_dataset(tmp_path, [[episode_of(0, session.record(), [(hero, 0, 6)])]])
    assert tokenized(dataset, "renderer").overflow == {"frames_outside_window": 1}


def test_a_pair_cannot_start_on_an_odd_tick():
    with pytest.raises(InputError, match="even ticks"):
        recorded_prefixes(one_move(), [0], 3)
