import base64
import contextlib
import http.client
import json
import re
import signal
import subprocess
import threading
from urllib.parse import unquote

import cv2
import numpy as np
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.datasets.situations.query import Situation
from isoloom.pipeline.viewer.server import ViewerServer
from support.auditing import HOSTILE_NAMES, database, dataset_with_hostile_names
from support.painted_datasets import begin_painted, painted_dataset, painted_episode, write_painted_shard
from support.painting_engine import FilmOnlyEngine, mark_of, read_paint
from support.processes import status_for_another_user
from support.s3_server import SECRET_KEY
from support.situations import HURT, query_file, recount
from support.small_datasets import ISOLOOM, run_cli

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)


@contextlib.contextmanager
def serving(dataset, **options):
    with ViewerServer(dataset, **options) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def viewer(small_dataset):
    with serving(open_dataset(small_dataset)) as server:
        yield server


def get(port, path, host=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path, headers={"Host": host} if host else {})
        response = connection.getresponse()
        return response.status, response.read()


def ask(server, path, status=200):
    found, body = get(server.server_address[1], f"/api/{path}")
    assert found == status, body
    return json.loads(body)


def paint_of(url):
    data = np.frombuffer(base64.b64decode(url.partition(",")[2]), np.uint8)
    return read_paint(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))


def at_tick(page, tick):
    expect(page.locator("#clock")).to_contain_text(f"Tick {tick} of")


def test_all_views_follow_the_scrubber_the_buttons_and_the_keys_in_step(page, tmp_path):
    episode = list(painted_dataset(tmp_path).episodes())[4]
    with serving(open_dataset(tmp_path)) as server:
        page.goto(f"{server.url}#episode={episode.episode_id}&tick=3")
        moves = [
            (3, lambda: None),
            (4, lambda: page.click("#forward")),
            (17, lambda: page.fill("#scrubber", "17")),
            (16, lambda: page.keyboard.press("ArrowLeft")),
            (6, lambda: page.keyboard.press("Shift+ArrowLeft")),
            (5, lambda: page.click("#back")),
            (episode.ticks, lambda: page.click("#play")),
        ]
        for tick, move in moves:
            move()
            at_tick(page, tick)
            urls = page.locator("#views img").evaluate_all("images => images.map((image) => image.src)")
            assert list(map(paint_of, urls)) == [(mark_of(episode.seed), tick, player) for player in (0, 1)]
        assert page.url.endswith(f"#episode={episode.episode_id}&player=0&tick={episode.ticks}")


def test_filters_list_the_segments_that_a_query_finds(page, viewer, small_dataset):
    def expect_listed(condition):
        query = f"SELECT segment_id::TEXT FROM segments s WHERE {condition}"
        wanted = {row[0] for row in database(small_dataset).sql(query).fetchall()}
        expect(page.locator("#segments a")).to_have_count(len(wanted))
        assert (
            set(page.locator("#segments a").evaluate_all("links => links.map((a) => a.dataset.segment)"))
            == wanted
            != set()
        )

    page.goto(viewer.url)
    expect_listed("true")
    page.select_option("[name=event]", "miss")
    inside = "e.episode_id = s.episode_id AND tick - start_tick BETWEEN 0 AND ticks - 1"
    expect_listed(f"EXISTS (FROM events e WHERE kind = 'miss' AND {inside})")
    page.select_option("[name=event]", "")
    page.select_option("[name=scenario]", "wall_push")
    expect_listed("scenario = 'wall_push'")
    page.select_option("[name=stratum]", "direction=e,hero=mage")
    expect_listed("stratum = 'direction=e,hero=mage'")
    page.locator("#segments a").last.click()
    expect(page.locator("#episode-title")).to_have_text("wall_push · direction=e,hero=mage")


def listed(page):
    return page.locator("#segments a").evaluate_all("links => links.map((a) => a.dataset.segment)")


def test_the_query_box_lists_a_recounts_segments_and_opens_each_at_its_moment(page, viewer, small_dataset):
    moments, dataset = recount(small_dataset), open_dataset(small_dataset)
    wanted = {str(each) for shown in moments.values() for each in shown}
    page.goto(viewer.url)
    expect(page.locator("#episode")).to_be_visible()
    page.fill("[name=where]", f"-- a & b # c\n{HURT}")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#segments .found")).to_have_count(len(wanted))
    assert set(listed(page)) == wanted
    expect(page.locator("[data-lane=found]")).to_be_visible()

    last = page.locator("#segments a").last
    tick, kind = re.search(r"found at tick (\d+) · kind=(\w+)", last.inner_text()).groups()
    segment = dataset.segment(listed(page)[-1])
    then = [key for key, shown in moments.items() if segment.segment_id in shown and 0 <= int(tick) - key[2] < key[3]]
    assert kind in {key[4] for key in then}
    last.click()
    expect(page.locator("#episode-facts")).to_contain_text(str(segment.episode_id))
    at_tick(page, tick)
    assert set(page.locator("#entities .found td:first-child").all_inner_texts()) == {str(key[1]) for key in then}

    page.select_option("[name=split]", "train")
    in_train = {each for each in wanted if dataset.segment(each).split == "train"}
    expect(page.locator("#segments .found")).to_have_count(len(in_train))
    page.reload()
    expect(page.locator("#segments .found")).to_have_count(len(in_train))
    expect(page.locator("[name=where]")).to_have_value(f"-- a & b # c\n{HURT}")


def test_a_bad_query_gets_duckdbs_message_as_text_and_the_page_goes_on(page, tmp_path):
    dataset, markup = painted_dataset(tmp_path), "<img src=x onerror=alert(1)>"
    with serving(dataset) as server:
        page.goto(server.url)
        at_tick(page, 0)
        for sql, message in [
            (f'SELECT episode_id,\n"{markup}" FROM world', f'line 2: Binder Error: Referenced column "{markup}"'),
            (f"SELECT episode_id, tick FROM world WHERE error('{markup}' || tick)", markup),
            (f"SELECT episode_id, tick FROM world -- {'é' * 12_000}", "too long for this box"),
        ]:
            page.fill("[name=where]", sql)
            page.click("#find")
            expect(page.locator("#query-problem")).to_contain_text(message)
        page.fill("[name=where]", f"SELECT episode_id, 9 AS tick, '{markup}' AS what FROM episodes")
        page.click("#find")
        expect(page.locator("#segments .found").first).to_have_text(f"found at tick 9 · what={markup}")
        at_tick(page, 9)
        expect(page.locator("#query-problem")).to_be_hidden()
        assert page.locator("aside img").count() == 0


def test_where_fills_the_box_and_a_growing_dataset_keeps_what_is_being_typed(page, tmp_path):
    store, manifest = begin_painted(tmp_path)
    write_painted_shard(store, manifest, [painted_episode(0)])
    with serving(open_dataset(store), where=Situation("SELECT episode_id, 10 AS tick FROM episodes")) as server:
        page.goto(server.url)
        at_tick(page, 10)
        expect(page.locator("[name=where]")).to_have_value("SELECT episode_id, 10 AS tick FROM episodes")
        expect(page.locator("#segments a")).to_have_count(2)
        page.fill("[name=where]", "SELECT epi")
        write_painted_shard(store, manifest, [painted_episode(1)])
        expect(page.locator("#segments a")).to_have_count(4)
        expect(page.locator("[name=where]")).to_have_value("SELECT epi")
        page.fill("[name=where]", "")
        page.click("#find")
        expect(page.locator("#segments a")).to_have_count(8)
        expect(page.locator("[data-lane=found]")).to_have_count(0)
        page.reload()
        expect(page.locator("#segments a")).to_have_count(8)


def test_the_command_refuses_a_bad_query_with_its_file_and_line(small_dataset, tmp_path):
    where = query_file(tmp_path, "SELECT episode_id,\ntock FROM world")
    assert f"{where}, line 2" in run_cli("view", small_dataset, "--where", where, status=2).stderr


def test_a_link_to_a_moment_shows_its_tick_with_actions_entities_events_and_minimap(page, viewer, small_dataset):
    tables = database(small_dataset)
    moment, episode, tick, (hero, *_) = tables.sql("""
        SELECT moment_id, episode_id, m.start_tick, subjects FROM moments m JOIN segments USING (episode_id, moment_id)
        WHERE scenario = 'boss_portal' AND stratum LIKE '%entry%' ORDER BY 1
    """).fetchall()[0]
    page.goto(f"{viewer.url}#moment={moment}")
    at_tick(page, tick)

    def shown(table):
        return [row.split("\t") for row in page.locator(f"#{table} tbody tr").all_inner_texts()]

    def stored(table, condition="true"):
        now = f"(episode_id, tick) = ({episode}, {tick})"
        query = f"SELECT * EXCLUDE (episode_id, tick) FROM {table} WHERE {now} AND {condition}"
        return [list(map(str, row)) for row in tables.sql(query).fetchall()]

    assert shown("entities") == stored("entities") and shown("events") == stored("events")
    assert shown("actions") == stored("actions", "entity_id < 4") != []
    assert str(hero) in page.locator("#entities tr.subject td:first-child").all_inner_texts()
    dots = "(canvas) => [...new Set(new Uint32Array(canvas.getContext('2d').getImageData(0, 0, 560, 280).data.buffer))]"
    assert 0xFF4DE1FF in page.locator("#minimap").evaluate(dots)  # The chosen player's yellow, as ABGR.

    (death,) = tables.sql(f"SELECT max(tick) FROM events WHERE episode_id = {episode} AND kind = 'death'").fetchall()[0]
    track = page.locator("[data-lane=death] .track")
    last = int(page.get_attribute("#scrubber", "max"))
    track.click(position={"x": track.bounding_box()["width"] * death / last + 1, "y": 5})
    at_tick(page, death)


def test_a_link_to_nothing_says_so_and_the_list_still_works(page, viewer):
    page.goto(f"{viewer.url}#moment=12345")
    expect(page.locator("#problem")).to_contain_text("no moment 12345")
    page.locator("#segments a").first.click()
    expect(page.locator("#views img").first).to_be_visible()
    expect(page.locator("#problem")).to_be_hidden()


def marked(page):
    return page.locator("#segments a[aria-current]")


def shown_paint(page):
    return [paint_of(url) for url in page.locator("#views img").evaluate_all("all => all.map((image) => image.src)")]


def test_digits_alone_open_what_has_that_id_and_any_other_link_is_refused(page, viewer, small_dataset):
    query = "SELECT segment_id, moment_id, episode_id, start_tick FROM segments WHERE scenario = 'wall_push'"
    *ids, start = database(small_dataset).sql(query).fetchall()[-1]
    for wanted, wrong, words in zip(ids, ("123", "sgment=1", "segment="), ("123", "no place", "number"), strict=True):
        page.goto(f"{viewer.url}#{wrong}")
        expect(page.locator("#problem")).to_contain_text(words)
        expect(page.locator("#episode")).to_be_hidden()
        page.goto(f"{viewer.url}#{wanted}")
        expect(page.locator("#problem")).to_be_hidden()
        expect(page.locator("#episode-facts")).to_contain_text(str(ids[2]))
        if wanted == ids[0]:
            at_tick(page, start)
            expect(marked(page)).to_have_attribute("data-segment", str(wanted))


def test_a_copied_link_gives_the_same_list_with_its_segment_marked_and_in_view(page, tmp_path):
    dataset = painted_dataset(tmp_path, shards=(4,), ticks=200, frames="none")
    wanted = [str(each.segment_id) for each in dataset.segments(split="train")]
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    with serving(dataset) as server:
        page.goto(server.url)
        page.select_option("[name=split]", "train")
        expect(page.locator("#segment-count")).to_have_text("150 segments")
        page.click("#more")
        page.click(f"[data-segment='{wanted[141]}']")
        expect(marked(page)).to_have_attribute("data-segment", wanted[141])
        page.click("#copy-link")
        expect(page.locator("#copied")).to_have_text("Copied")
        link = page.evaluate("navigator.clipboard.readText()")
        page.goto("about:blank")
        page.goto(link)
        expect(marked(page)).to_have_attribute("data-segment", wanted[141])
        expect(marked(page)).to_be_in_viewport(ratio=1)
        expect(page.locator("[name=split]")).to_have_value("train")
        page.click("#earlier")
        expect(page.locator("#segments a")).to_have_count(150)
        assert page.locator("#segments a").evaluate_all("links => links.map((a) => a.dataset.segment)") == wanted


def test_an_open_page_follows_a_dataset_that_grows(page, tmp_path):
    store, manifest = begin_painted(tmp_path)
    with serving(open_dataset(tmp_path)) as server:
        page.clock.install()
        page.goto(server.url)
        expect(page.locator("#segment-count")).to_have_text("0 segments")
        write_painted_shard(store, manifest, [painted_episode(3)])
        page.clock.fast_forward(60_000)
        expect(page.locator("#segments a")).to_have_count(4)
        expect(page.locator("[name=split] option")).to_have_text(["any", "test"])
        at_tick(page, 0)

        # A link need not wait for the page's next look.
        write_painted_shard(store, manifest, [new := painted_episode(4)])
        assert ask(server, f"place?segment={new.segments[3].segment_id}")["episode_id"] == str(new.episode_id)


def test_nothing_of_another_episode_stays_when_files_or_the_server_are_gone(page, tmp_path):
    dataset = painted_dataset(tmp_path, shards=(1, 1, 1))
    whole, frameless, rowless = dataset.episodes()
    (tmp_path / f"frames/{frameless.shard.name}.frames").unlink()
    (tmp_path / f"entities/{rowless.shard.name}.parquet").unlink()
    with serving(dataset) as server:
        page.goto(f"{server.url}#episode={whole.episode_id}&tick=3")
        at_tick(page, 3)
        page.goto(f"{server.url}#episode={frameless.episode_id}&tick=5")
        at_tick(page, 5)
        expect(page.locator("#episode-facts")).to_contain_text(str(frameless.episode_id))
        assert shown_paint(page) == [] and f"{frameless.shard.name}.frames" in page.inner_text("#views")
        rows = [row for row in frameless.table("entities").to_pylist() if row["tick"] == 5]
        stored = [str(value) for row in rows for name, value in row.items() if name not in ("episode_id", "tick")]
        assert page.locator("#entities td").all_inner_texts() == stored
        page.goto(f"{server.url}#episode={rowless.episode_id}")
        expect(page.locator("#problem")).to_contain_text(f"{rowless.shard.name}.parquet")
        expect(page.locator("#episode")).to_be_hidden()
    page.route("**/api/*", lambda route: route.abort())  # A closed server's threads still serve open connections.
    page.select_option("[name=split]", "train")
    expect(page.locator("#segment-count")).to_contain_text("does not answer")
    expect(page.locator("#segments a")).to_have_count(0)


def test_the_player_and_the_mark_follow_clicks_and_the_keys_work_after_any_control(page, tmp_path):
    dataset = painted_dataset(tmp_path, shards=(1,), ticks=900, frames="none")
    ids = {(each.player, each.start_tick): str(each.segment_id) for each in dataset.segments()}

    def expect_at(player, tick):
        at_tick(page, tick)
        expect(page.locator("#views .chosen button")).to_have_text(f"Player {player}")
        expect(marked(page)).to_have_attribute("data-segment", ids[player, tick // 8 * 8])

    with serving(dataset) as server:
        page.goto(f"{server.url}#segment={ids[1, 8]}")
        expect_at(1, 8)
        page.click("#moments a")
        expect_at(1, 0)
        page.fill("#scrubber", "805")  # On a later page of the list.
        expect_at(1, 805)
        page.locator("#views figure").first.click()
        expect_at(0, 805)
        for tick, control in enumerate(("#copy-link", "[name=split]", "#back", "#segments a"), 806):
            page.locator(control).first.focus()
            page.keyboard.press("ArrowRight")
            expect_at(0, tick)
        for control in ("#back", "[name=scenario]", "#play"):
            page.fill("#scrubber", "0")
            page.focus(control)
            for words in ("Pause", "Play"):
                page.keyboard.press("Space")
                expect(page.locator("#play")).to_have_text(words)
        assert "?" not in page.url


def test_the_list_tells_branches_from_parents_and_a_scenario_keeps_its_stratum(page, viewer, small_dataset):
    query = "SELECT segment_id::TEXT, s.stratum, parent_id, fork_tick FROM segments s JOIN episodes USING (episode_id)"
    rows = database(small_dataset).sql(f"{query} WHERE s.scenario = 'whiffed_attack'").fetchall()
    segment, stratum, parent, fork_tick = next(row for row in rows if row[2])
    rows = [row for row in rows if row[1] == stratum]
    page.goto(viewer.url)
    page.select_option("[name=stratum]", stratum)
    page.select_option("[name=scenario]", "whiffed_attack")
    expect(page.locator("#segments a")).to_have_count(len(rows))
    expect(page.locator("[name=stratum]")).to_have_value(stratum)
    branches = page.locator("#segments a:has(.branch)").evaluate_all("links => links.map((a) => a.dataset.segment)")
    assert set(branches) == {row[0] for row in rows if row[2]} and len(branches) < len(rows)
    page.click(f"[data-segment='{segment}']")
    page.click("#episode-facts a")
    expect(page.locator("#episode-facts")).to_contain_text(f"episode {parent}")
    at_tick(page, fork_tick)
    page.select_option("[name=scenario]", "wall_push")
    expect(page.locator("[name=stratum]")).to_have_value("")


def test_the_page_fits_a_phone_and_the_events_fit_a_laptop(page, viewer, small_dataset):
    query = "SELECT episode_id, tick FROM events WHERE kind = 'hit' ORDER BY length(skill::TEXT) DESC, 1, 2"
    episode, tick = database(small_dataset).sql(query).fetchall()[0]
    overflow = "(node) => node.scrollWidth - node.clientWidth"
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{viewer.url}#episode={episode}&tick={tick}")
    expect(page.locator("#events")).to_contain_text("hit")
    assert [page.locator(f".scroll:has(#{table})").evaluate(overflow) for table in ("events", "actions")] == [0, 0]
    page.set_viewport_size({"width": 390, "height": 800})
    assert [page.locator(part).evaluate(overflow) for part in ("html", "main")] == [0, 0]
    assert page.locator("#episode-title").bounding_box()["height"] < 90
    assert page.locator("#views").bounding_box()["width"] > 350


def test_hostile_names_stay_text(page, tmp_path):
    with serving(dataset_with_hostile_names(tmp_path)) as server:
        page.goto(server.url)
        for name in HOSTILE_NAMES:
            page.select_option("[name=scenario]", name)
            page.select_option("[name=stratum]", name)
            expect(page.locator("#segments b")).to_have_text([name] * 10)
            page.locator("#segments a").first.click()
            expect(page.locator("#episode-title")).to_have_text(f"{name} · {name}")
            expect(page.locator("#moments")).to_have_text(f"{name} at 0")
        assert page.locator("script").count() == 1


@pytest.mark.parametrize("frames", ["stored", "on-demand", "none"])
def test_every_frame_mode_shows_pictures(tmp_path, frames):
    dataset = painted_dataset(tmp_path, frames=frames)
    episode = next(dataset.episodes())
    with serving(dataset) as server:
        for tick, in_a_segment in ((7, True), (20, False)):
            view = ask(server, f"tick?episode={episode.episode_id}&tick={tick}")["views"][1]
            assert paint_of(view["image"]) == (mark_of(episode.seed), tick, 1)
            assert view["source"] == ("stored" if in_a_segment and frames == "stored" else "drawn from state")


def test_an_engine_that_cannot_draw_shows_stored_frames_and_says_where_there_are_none(tmp_path):
    dataset = painted_dataset(tmp_path, engine=FilmOnlyEngine())
    with serving(dataset) as server:
        inside, outside = (
            ask(server, f"tick?episode={next(dataset.episodes()).episode_id}&tick={tick}") for tick in (7, 20)
        )
    assert paint_of(inside["views"][0]["image"])[1] == 7
    assert "cannot draw" in outside["views"][0]["missing"] and len(outside["entities"]) == 2


def test_a_dataset_in_object_storage_is_shown_without_its_credentials(s3_uri):
    with serving(painted_dataset(s3_uri)) as server:
        place = ask(server, "place")
        view = ask(server, f"tick?episode={place['episode_id']}&tick=5")["views"][0]
        assert paint_of(view["image"])[1:] == (5, 0)
        name = ask(server, "dataset")["name"]
        assert name.startswith("s3://") and "@" not in name and SECRET_KEY not in unquote(name)


def test_a_long_list_comes_in_pages(tmp_path):
    dataset = painted_dataset(tmp_path, shards=(3,), ticks=200, frames="none")
    with serving(dataset) as server:
        pages = [ask(server, f"segments?offset={offset}") for offset in (0, 100)]
    assert [int(row["segment_id"]) for each in pages for row in each["segments"]] == [
        each.segment_id for each in dataset.segments()
    ]
    assert pages[0]["total"] == pages[1]["total"] == 150


def test_a_damaged_file_is_named_and_not_shown(tmp_path):
    dataset = painted_dataset(tmp_path, shards=(1,))
    (file,) = tmp_path.glob("frames/*")
    file.write_bytes(bytes(file.stat().st_size))
    with serving(dataset) as server:
        views = ask(server, f"tick?episode={next(dataset.episodes()).episode_id}")["views"]
    assert [file.name in view["missing"] and "image" not in view for view in views] == [True, True]


def test_another_user_of_the_machine_is_not_answered(viewer):
    assert status_for_another_user(viewer.server_address[1]) == 403


def test_only_requests_addressed_to_loopback_are_answered(viewer):
    address, port = viewer.server_address
    assert address == "127.0.0.1"
    hosts = {
        f"localhost:{port}": 200,
        "127.0.0.1:9000": 200,
        "other.example": 403,
        f"localhost.other.example:{port}": 403,
    }
    for path in ("/", "/api/dataset"):
        assert {host: get(port, path, host)[0] for host in hosts} == hosts


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/../server.py", 404),
        ("/api/_episode", 404),
        ("/api/tick", 400),
        ("/api/tick?episode=-1", 400),
        ("/api/episode?episode=99999999999999999999999", 400),
        ("/api/place?tick=99999", 400),
        ("/api/place?segment=", 400),
        ("/api/place?player=9", 400),
        ("/api/segments?event=nothing", 400),
    ],
)
def test_a_bad_request_gets_an_error_in_words(viewer, path, status):
    found, body = get(viewer.server_address[1], path)
    assert found == status and json.loads(body)["error"]


def test_a_port_in_use_is_refused(viewer, small_dataset):
    assert (
        "Cannot listen on port" in run_cli("view", small_dataset, "--port", viewer.server_address[1], status=2).stderr
    )


def test_the_command_prints_its_address_serves_and_ends_on_ctrl_c(small_dataset):
    with subprocess.Popen([*ISOLOOM, "view", small_dataset], stdout=subprocess.PIPE, text=True) as process:
        try:
            port = int(process.stdout.readline().split("127.0.0.1:")[1].partition("/")[0])
            assert b"isoloom viewer" in get(port, "/")[1]
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
