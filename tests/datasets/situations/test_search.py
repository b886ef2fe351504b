import multiprocessing
import pickle

import pyarrow as pa
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.datasets.situations import sandbox
from isoloom.datasets.situations import search as searching
from isoloom.datasets.situations.query import Moment, Query, Situation, read_situation
from isoloom.datasets.situations.search import search
from isoloom.datasets.storage.parquet import CheckedParquet
from isoloom.engine_bridge.errors import InputError
from support.painted_datasets import painted_dataset
from support.situations import HURT, query_file, recount, rows_of

RIGHT = "SELECT episode_id, tick, entity_id FROM entities WHERE x > 0"


@pytest.fixture(scope="module")
def painted(tmp_path_factory):
    return painted_dataset(tmp_path_factory.mktemp("painted"))


def found_in(dataset, sql):
    query = Query(sql if isinstance(sql, Situation) else Situation(sql, "case.sql"), dataset.spec)
    return list(search(query, *dataset.shards))


def moments_in(dataset, sql):
    return [moment for found in found_in(dataset, sql) for moment in found.moments]


def refusal(dataset, sql):
    with pytest.raises(InputError) as caught:
        found_in(dataset, sql)
    return str(caught.value)


@pytest.mark.parametrize("batch_rows", [searching.BATCH_ROWS, 3_000])
def test_moments_and_their_views_are_those_of_a_recount(small_dataset, batch_rows, monkeypatch):
    monkeypatch.setattr(searching, "BATCH_ROWS", batch_rows)
    shown, overlapping = {}, 0
    for found in found_in(open_dataset(small_dataset), HURT):
        views = list(found.views())
        for moment in found.moments:
            shown[*moment[:4], *moment.stratum] = {segment.segment_id for segment, seen in views if moment in seen}
            overlapping += sum(0 <= moment.start_tick - s.start_tick < s.ticks for s in found.episode.segments())
    assert shown == recount(small_dataset)
    assert 0 < sum(map(len, shown.values())) < overlapping  # Some subjects are off screen.
    assert max(key[3] for key in shown) > 1


def test_without_a_subject_every_view_of_those_ticks_shows_it(painted):
    found = found_in(painted, "SELECT episode_id, 7 AS tick, 2 AS ticks FROM episodes")
    expected = [row["segment_id"] for row in rows_of(painted.store.uri, "segments")]
    assert [segment.segment_id for each in found for segment, _ in each.views()] == expected
    found = found_in(painted, "SELECT episode_id, 8 AS tick, NULL AS entity_id FROM episodes")
    assert {segment.start_tick for each in found for segment, _ in each.views()} == {8}


def test_rows_that_touch_are_joined_and_cut_to_the_episode_on_tables_in_memory(painted):
    sql = "SELECT episode_id, tick, source_id AS entity_id, target_id AS ticks, kind FROM events"
    query = pickle.loads(pickle.dumps(Query(Situation(sql), painted.spec)))
    rows = [
        (1, 12, 0, 1, "d"),
        (1, 4, 0, 1, "b"),
        (1, 2, 0, 8, "a"),
        (1, 10, 0, 1, "c"),
        (1, 11, 1, 99, None),
        (2, -3, 1, 5, "e"),
        (2, 40, 1, 1, "f"),
    ]
    names = ["episode_id", "tick", "source_id", "target_id", "kind"]
    events = pa.table([*map(list, zip(*rows, strict=True))], names)
    assert query.moments({"events": events}, {1: 20, 2: 20}) == [
        Moment(1, 0, 2, 9, ("a",)),
        Moment(1, 0, 12, 1, ("d",)),
        Moment(1, 1, 11, 10, ("NULL",)),
        Moment(2, 1, 0, 2, ("e",)),
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "WITH e AS (SELECT * FROM Entities) SELECT Episode_ID, TICK, entity_id FROM e WHERE X > 0",
        "SELECT #1, #2, #3 FROM entities WHERE #4 > 0",
        "SELECT a AS episode_id, b AS tick, c AS entity_id FROM entities e(a, b, c, d) WHERE d > 0",
        "SELECT episode_id, tick, entity_id FROM entities e WHERE to_json(e)->>'x' NOT SIMILAR TO '-.*|0'",
        "SELECT episode_id, tick, entity_id FROM entities WHERE x.abs() = x AND x != 0",
        "SELECT episode_id, tick, entity_id FROM entities NATURAL JOIN world WHERE x > 0",
        "SELECT episode_id, tick, entity_id FROM entities JOIN world USING (episode_id, tick) JOIN maps USING (map_id)"
        " WHERE x > 0 AND len(shade) = 6",
        f"{RIGHT} AND episode_id IN (SELECT episode_id FROM segments JOIN moments USING (episode_id)"
        " JOIN views USING (episode_id))",
        "SELECT episode_id, tick, p AS entity_id FROM entities JOIN episodes USING (episode_id), unnest(players) u(p)"
        " WHERE p = entity_id AND [x][1] > 0",
    ],
)
def test_a_column_is_there_however_the_query_reaches_it(painted, sql):
    assert moments_in(painted, sql) == moments_in(painted, RIGHT) != []


def test_only_the_columns_that_it_names_are_read(small_dataset, monkeypatch):
    asked, read = set(), CheckedParquet.read

    def spy(self, columns=None, groups=None):
        asked.update((self._file.key.partition("/")[0], name) for name in columns or ["*"])
        return read(self, columns, groups)

    monkeypatch.setattr(CheckedParquet, "read", spy)
    assert moments_in(open_dataset(small_dataset), HURT)
    columns = {("entities", name) for name in ("episode_id", "tick", "entity_id", "kind", "damage")}
    assert {each for each in asked if each[0] not in ("episodes", "segments")} == columns


def test_s3_gives_the_same(painted, s3_uri):
    assert moments_in(painted_dataset(s3_uri), RIGHT) == moments_in(painted, RIGHT)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_runs_queries_beside_its_parent(painted):
    expected = moments_in(painted, RIGHT)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        there = pool.apply_async(moments_in, (painted, RIGHT))
        assert moments_in(painted, RIGHT) == there.get(60) == expected
    assert moments_in(painted, RIGHT) == expected


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff-- déjà vu; really\r\n{RIGHT};\r\n",
        f"-- old line ends\r{RIGHT}\r",
        f"/* a; b */\n\t{RIGHT}; -- the end",
        RIGHT.replace(" ", "\u00a0"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same(painted, tmp_path, text):
    assert moments_in(painted, read_situation(query_file(tmp_path, text))) == moments_in(painted, RIGHT)


def test_what_is_no_query_file_is_refused(tmp_path):
    for where, words in [
        (query_file(tmp_path, RIGHT.encode("utf-16"), "a.sql"), "UTF-8"),
        (query_file(tmp_path, RIGHT.encode("utf-16-le"), "b.sql"), "UTF-8"),
        (query_file(tmp_path, RIGHT + " " * 100_000, "c.sql"), "too large"),
        (tmp_path / "none.sql", "is missing"),
        (tmp_path, "is not a file"),
        (RIGHT, "Save the query"),
        (["a.sql"], "path of a .sql file"),
    ]:
        with pytest.raises(InputError, match=words):
            read_situation(where)


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("-- é\nSELECT episode_id, tick\nFROM entities WHERE y > 0", ["case.sql, line 3: Binder", "entity_id, x"]),
        ("SELECT episode_id, tick\nFROM entitys", ["line 2: Catalog", "episodes, world, entities"]),
        ("SELECT episode_id, tick\nFROM entities\nWHERE WHERE", ["line 3: Parser"]),
        ("SELECT episode_id, tick,\nmove::INT AS m FROM actions", ["line 2: Conversion"]),
        ("SELECT episode_id,\n\ttick FROM world WHERE\n random() < 0.5", ["line 3", "random()"]),
        ("-- nothing", ["one SELECT"]),
        ("SELECT tick, x FROM entities", ["gives `episode_id` and `tick`", "tick, x"]),
        ("SELECT episode_id, tick / 2 AS tick FROM world", ["`tick` must be a whole number"]),
        ("SELECT episode_id, tick, tick FROM world", ["two columns named 'tick'"]),
        ("SELECT episode_id, fork_tick AS tick FROM episodes", ["NULL"]),
        ("SELECT episode_id, tick, 0 AS ticks FROM world", ["`ticks` is 0"]),
        ("SELECT 5 AS episode_id, tick FROM world", ["`episode_id` 5"]),
        (f"{RIGHT} LIMIT 5", ["LIMIT"]),
        (f"{RIGHT} USING SAMPLE 5", ["cannot sample"]),
        (f"{RIGHT} AND current_date IS NOT NULL", ["clock"]),
        ("SELECT w.episode_id, tick FROM world w JOIN entities USING (tick) WHERE x > 0", ["alone"]),
        (f"{RIGHT} AND episode_id = (SELECT max(episode_id) FROM world)", ["alone"]),
        ("SELECT episode_id, tick, tick::SMALLINT * 30000 AS far FROM world", ["Overflow", "x::BIGINT"]),
    ],
)
def test_a_bad_query_gets_its_file_and_line_and_what_exists(painted, sql, words):
    message = refusal(painted, sql)
    assert message.startswith("case.sql") and [word for word in words if word not in message] == []


OUTSIDE = [
    "SELECT * FROM read_csv('{folder}/private.csv')",
    "SELECT * FROM '{folder}/private.csv'",
    "SELECT * FROM query('SELECT * FROM read_csv(''{folder}/private.csv'')')",
    "SELECT 1 AS episode_id, 1 AS tick, file FROM glob('{folder}/*')",
    "COPY (SELECT 1) TO '{folder}/written.csv'",
    "ATTACH '{folder}/written.db'",
    "LOAD '{folder}/private.csv'",
    "SET enable_external_access = true",
    "SET threads = 8",
]
INSIDE_DUCKDB = [
    f"{RIGHT}; {RIGHT}",
    "CREATE TABLE kept AS SELECT 1",
    "PRAGMA version",
    "SELECT episode_id, tick, current_setting('secret_directory') AS s FROM world",
    "SELECT episode_id, tick, value FROM world, duckdb_settings()",
    "SELECT episode_id, tick, setting FROM world, pg_settings",
    "SELECT episode_id, tick FROM world, information_schema.tables",
    "SELECT episode_id, tick FROM world, (DESCRIBE world)",
]


@pytest.mark.parametrize("sql", OUTSIDE + INSIDE_DUCKDB)
def test_a_query_reads_the_tables_and_nothing_else(painted, tmp_path, sql):
    (tmp_path / "private.csv").write_text("episode_id,tick,word\n1,1,hidden\n")
    assert "and nothing else" in refusal(painted, sql.format(folder=tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["private.csv"]


@pytest.mark.parametrize("sql", OUTSIDE)
def test_duckdb_would_refuse_files_and_settings_even_unchecked(tmp_path, sql):
    (tmp_path / "private.csv").write_text("episode_id,tick,word\n1,1,hidden\n")
    with pytest.raises(InputError, match=r"disabled|locked|Cannot"):
        sandbox.ask("case.sql", "run", sql.format(folder=tmp_path), {})
    assert [path.name for path in tmp_path.iterdir()] == ["private.csv"]


@pytest.mark.parametrize(
    ("limit", "value", "condition", "words"),
    [
        ("MAX_SECONDS", 0.3, "(SELECT max(hash(range)) FROM range(1_000_000_000_000)) > 0", "over 0.3 seconds"),
        ("MAX_MEMORY_BYTES", 2**28, "len(repeat('x', 900_000_000 + tick)) > 0", "over 0.25 GiB"),
    ],
)
def test_a_query_past_a_limit_is_stopped_and_the_next_one_runs(painted, monkeypatch, limit, value, condition, words):
    expected = moments_in(painted, RIGHT)
    with monkeypatch.context() as patch:
        patch.setattr(sandbox, limit, value)
        assert words in refusal(painted, f"{RIGHT} AND {condition}")
    assert moments_in(painted, RIGHT) == expected
