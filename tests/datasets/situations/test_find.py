import base64
import re

import cv2
import numpy as np
import pytest

from isoloom.datasets.situations import counting
from support.painted_datasets import painted_dataset
from support.situations import HURT, query_file, recount, rows_of
from support.small_datasets import run_cli

EVERY_TICK = "SELECT episode_id, tick, entity_id FROM entities"


@pytest.fixture(scope="module")
def painted(tmp_path_factory):
    return painted_dataset(tmp_path_factory.mktemp("painted")).store.uri


def counts_of(moments):
    return {
        "moments": len(moments),
        "shown_moments": sum(map(bool, moments.values())),
        "episodes": len({key[0] for key in moments}),
        "segments": len(set().union(*moments.values())),
    }


def test_every_count_is_that_of_a_recount(small_dataset, tmp_path):
    query, moments = query_file(tmp_path, HURT), recount(small_dataset)
    episodes = {row["episode_id"]: row for row in rows_of(small_dataset, "episodes")}

    def by(name_of, names):
        return {name: counts_of({key: ids for key, ids in moments.items() if name_of(key) == name}) for name in names}

    found = run_cli("find", small_dataset, query, "--json").json
    assert counts_of(moments).items() <= found.items()
    for column in ("split", "scenario"):
        names = {row[column] for row in episodes.values()}
        assert found[f"{column}s"] == by(lambda key, column=column: episodes[key[0]][column], names)
    assert found["strata"] == by(lambda key: f"kind={key[4]}", {f"kind={key[4]}" for key in moments})
    assert found["searched"]["ticks"] == sum(row["ticks"] for row in episodes.values())
    text = run_cli("find", small_dataset, query).stdout
    assert text.startswith(f"{len(moments):,} moments in {found['episodes']} episodes")
    assert ["test", *(f"{count:,}" for count in found["splits"]["test"].values())] in map(str.split, text.split("\n"))


def test_strata_beyond_the_limit_are_counted_together(painted, tmp_path, monkeypatch):
    monkeypatch.setattr(counting, "MOST_STRATA", 2)
    query = query_file(tmp_path, "SELECT episode_id, 0 AS tick, index FROM episodes")
    strata = run_cli("find", painted, query, "--json").json["strata"]
    assert {name: row["moments"] for name, row in strata.items()} == {"(others)": 4, "index=0": 1, "index=1": 1}


def test_finding_nothing_points_out_a_misspelt_name(painted, tmp_path):
    query = query_file(tmp_path, "SELECT episode_id, tick FROM events WHERE kind = 'Blocked'")
    assert "nothing named 'Blocked'. Did you mean" in run_cli("find", painted, query).stderr


def test_finding_nothing_is_no_error(painted, tmp_path):
    query, out = query_file(tmp_path, f"{EVERY_TICK} WHERE x > 99"), tmp_path / "new/page.html"
    assert "No moment in 126 ticks" in run_cli("find", painted, query, "--out", out).stdout
    assert "No segment shows" in out.read_text(encoding="utf-8")


def test_the_middle_frame_is_of_the_moment_and_each_stratum_is_pictured(small_dataset, tmp_path):
    out = tmp_path / "page.html"
    found = run_cli("find", small_dataset, query_file(tmp_path, HURT), "--out", out, "--json").json
    text, moments = out.read_text(encoding="utf-8"), recount(small_dataset)
    pattern = (
        r"<h4>kind=(\w+).*?Entity (\d+), (\d+) ticks? from tick (\d+) · #segment=(\d+).*?base64,(.*?)\".*?, (\d+),"
    )
    pictures = re.findall(pattern, text, re.DOTALL)
    assert len(pictures) == min(found["shown_moments"], counting.MOST_SAMPLES)
    assert {each[0] for each in pictures} == {key[4] for key, shown in moments.items() if shown}
    views = {(*key[1:], segment_id) for key, shown in moments.items() for segment_id in shown}
    for kind, entity_id, ticks, start, segment_id, jpeg, middle in pictures:
        assert (int(entity_id), int(start), int(ticks), kind, int(segment_id)) in views
        assert 0 <= int(middle) - int(start) < int(ticks)
        assert cv2.imdecode(np.frombuffer(base64.b64decode(jpeg), np.uint8), cv2.IMREAD_COLOR).std() > 5


def test_a_query_s_text_stays_text_in_the_page_and_the_terminal(painted, tmp_path, page):
    markup = "</code></title><img src=x onerror=alert(1)>{{ 7 * 7 }}"
    sql = f'SELECT episode_id, 1 AS tick, \'{markup}\' || chr(27) AS "<b>""" FROM episodes'
    out = tmp_path / "page.html"
    ran = run_cli("find", painted, query_file(tmp_path, sql, "a&amp;b.sql"), "--out", out)
    assert f'<b>"={markup}\\x1b' in ran.stdout
    page.goto(out.as_uri())
    assert page.inner_text("pre") == sql and page.inner_text("h1").endswith("a&amp;b.sql")
    assert page.locator("h4").first.inner_text().startswith(f'<b>"={markup}')
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 6
    assert page.locator("b, script").count() == 0


def test_bad_input_is_refused_and_only_an_earlier_page_is_replaced(painted, tmp_path):
    query, out = query_file(tmp_path, EVERY_TICK), tmp_path / "page.html"
    for _ in range(2):
        run_cli("find", painted, query, "--out", out)
    before = out.read_bytes()
    for target, words in [(query, "no page of a situation"), (tmp_path, "is a folder"), (query / "a", "is a file")]:
        assert words in run_cli("find", painted, query, "--out", target, status=2).stderr
    bad = query_file(tmp_path, f"{EVERY_TICK}\nWHERE slow > 0", "bad.sql")
    assert "bad.sql, line 2" in run_cli("find", painted, bad, "--out", out, "--json", status=2).json["error"]
    assert query.read_text() == EVERY_TICK and out.read_bytes() == before
