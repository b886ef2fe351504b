"""The report in a real browser, opened from disk."""

import base64
import json
import shlex
import shutil
import threading

import cv2
import numpy as np
import pytest

from isoloom.datasets.audit import thumbnails
from isoloom.datasets.audit.page import render_page
from isoloom.datasets.audit.thumbnails import Strip, draw_strip
from isoloom.datasets.audit.units import profile_of
from isoloom.datasets.reader import open_dataset
from isoloom.pipeline.viewer.server import ViewerServer
from support.auditing import HOSTILE_NAMES, database, dataset_with_hostile_names, recorded, top_up
from support.painting_engine import SCENARIO
from support.small_datasets import run_cli

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def report(small_dataset):
    return json.loads((small_dataset / "audit/report.json").read_text())


@pytest.fixture
def opened(page, small_dataset):
    page.goto((small_dataset / "audit/report.html").as_uri())
    return page


def test_the_page_is_one_file_that_opens_with_the_verdict_checks_and_fingerprint(page, small_dataset, report):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((small_dataset / "audit/report.html").as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [page.url]
    assert page.inner_text("h1") == report["verdict"]["headline"] and page.locator("h1").bounding_box()["y"] < 200
    assert page.locator("#checks tbody th").all_inner_texts() == [check["title"] for check in report["checks"]]
    facts = page.inner_text(".facts")
    assert open_dataset(small_dataset).fingerprint in facts and f"isoloom audit {small_dataset} --check" in facts
    assert "knockback_blocked" in page.locator("#label-branch svg text").all_text_contents()


def test_a_cell_of_a_heat_map_shows_pictures_of_its_own_stratum(opened, small_dataset):
    scenario = opened.locator(".scenario", has=opened.locator("h3", has_text="wall_push"))
    scenario.locator("tbody tr", has=opened.locator("th:text-is('e')")).locator("a.cell").last.click()
    assert scenario.locator(".preview h4").inner_text() == "direction=e,hero=mage"
    shown = {int(text.rpartition("=")[2]) for text in scenario.locator(".preview figcaption").all_inner_texts()}
    query = "SELECT segment_id FROM segments WHERE scenario = 'wall_push' AND stratum = 'direction=e,hero=mage'"
    assert shown and shown <= {row[0] for row in database(small_dataset).sql(query).fetchall()}
    assert (
        scenario.locator(".preview img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 400
    )


def test_every_stratum_has_a_picture(opened, report):
    assert opened.locator(".preview img").last.evaluate("image => image.naturalWidth") > 400  # Unscrolled, as printed.
    assert opened.locator(".gallery article:has(img)").count() == len(report["mix"]["strata"]["rows"])


def test_the_heat_maps_switch_to_one_split_and_mark_its_empty_cells(opened, small_dataset, report):
    opened.get_by_text("val", exact=True).and_(opened.locator("label")).click()
    query = "SELECT count(*) FROM segments WHERE split = 'val' GROUP BY scenario, stratum"
    counts = sorted(row[0] for row in database(small_dataset).sql(query).fetchall())
    assert sorted(map(int, opened.locator("a.cell:not(.empty)").all_inner_texts())) == counts
    assert opened.locator("a.cell.empty").count() == len(report["mix"]["strata"]["rows"]) - len(counts)
    assert "Empty in val: " in opened.inner_text("#strata") and "Empty in test" not in opened.inner_text("#strata")


def test_the_pictures_are_of_the_chosen_split_and_a_cell_of_0_has_none(opened, small_dataset):
    ids = "(all) => all.map((caption) => caption.textContent.split('=').at(-1))"
    for split in ("test", "train"):
        opened.click(f".switch label:text-is('{split}')")
        query = f"SELECT segment_id::TEXT, scenario, stratum FROM segments WHERE split = '{split}'"
        strata = {segment: stratum for segment, *stratum in database(small_dataset).sql(query).fetchall()}
        shown = opened.locator(".gallery figure:not([hidden]) figcaption").evaluate_all(ids)
        assert {tuple(strata[segment]) for segment in shown} == set(map(tuple, strata.values()))
        beside = opened.locator(".preview figcaption:visible").evaluate_all(ids)
        assert beside and set(beside) <= set(strata)
    opened.locator("a.cell.empty").first.click()
    preview = opened.locator(".scenario:has(.cell.empty.chosen) .preview").first
    assert preview.locator("img:visible").count() == 0
    assert "No picture in train: nothing was recorded." in preview.inner_text()


def test_a_thumbnail_opens_in_the_viewer_and_a_second_viewer_takes_another_port(opened, small_dataset):
    dataset, figure = open_dataset(small_dataset), opened.locator(".preview figure").last
    with ViewerServer(dataset) as server, ViewerServer(dataset) as second:
        command = ["isoloom", "view", str(small_dataset), "--port", str(server.server_address[1])]
        assert shlex.split(opened.inner_text("#view-command")) == command
        assert figure.locator("a").get_attribute("href").startswith(server.url) and second.url != server.url
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with opened.expect_popup() as popup:
            figure.locator("img").click()
        segment = figure.inner_text().rpartition("=")[2].strip()
        expect(popup.value.locator("[aria-current]")).to_have_attribute("data-segment", segment, timeout=60_000)
        popup.value.close()
        server.shutdown()


def test_the_verdict_counts_each_scenarios_holes_and_links_to_its_heat_map(page, small_dataset, tmp_path):
    limits = ("--threshold", "min_stratum_segments=4", "--threshold", "min_split_segments=1")
    printed = " ".join(run_cli("audit", small_dataset, *limits, "--out", tmp_path).stdout.split())
    page.goto((tmp_path / "report.html").as_uri())

    def holes(condition):
        strata = f"SELECT scenario FROM segments GROUP BY scenario, stratum HAVING {condition}"
        return database(small_dataset).sql(f"SELECT scenario, count(*) FROM ({strata}) GROUP BY 1").fetchall()

    wanted = [f"{name}: {count}" for name, count in holes("count(*) < 4")]
    for split in ("train", "val", "test"):
        wanted += [f"{name} in {split}: {count}" for name, count in holes(f"count_if(split = '{split}') = 0")]
    assert sorted(page.locator(".findings a").all_inner_texts()) == sorted(wanted)
    assert all(words in printed for words in wanted)

    page.click(".findings a:has-text('wall_push in val')")
    expect(page.locator(".scenario:target h3")).to_have_text("wall_push")
    expect(page.locator(".scenario:target .cell").first).to_be_in_viewport()
    assert (
        page.locator(".scenario:target .cell.empty").count() == dict(holes("count_if(split = 'val') = 0"))["wall_push"]
    )
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_comparison_explains_each_changed_check_and_names_the_filled_strata(page, tmp_path):
    head = 'engine = "painting"\nresolution = [32, 24]\nsplits = { train = 1.0 }\n'
    data = recorded(tmp_path, f"{head}mix = [{{ scenario = {SCENARIO!r}, segments = 2 }}]")
    before = shutil.copytree(data, tmp_path / "before")
    top_up(data)
    old, new = (set(database(each).sql("SELECT stratum FROM segments").fetchall()) for each in (before, data))
    ((filled,),) = new - old
    printed = " ".join(run_cli("audit", data, "--against", before).stdout.split())
    page.goto((data / "audit/report.html").as_uri())
    row = page.locator("#changed-checks tr", has_text="Thin strata").first.locator("td").all_inner_texts()
    assert row == ["Segments in the thinnest stratum", "≥ 1", "0 FAIL", "2 PASS"]
    assert page.inner_text("#filled .quiet") == filled and page.locator("#opened").count() == 0
    assert "thinnest stratum, at least 1: 0 (fail) in the other, 2 (pass) here" in printed and filled in printed
    holes = run_cli("audit", before, "--against", data, "--json").json["comparison"]["holes"]
    assert holes["filled"] == [] and [hole["stratum"] for hole in holes["opened"]] == [filled]


def test_hostile_names_stay_text_in_findings_tables_charts_and_the_terminal(page, tmp_path):
    dataset_with_hostile_names(tmp_path)
    printed = run_cli("audit", tmp_path, "--threshold", "min_stratum_segments=99", "--against", tmp_path).stdout
    page.goto((tmp_path / "audit/report.html").as_uri())
    assert page.locator("script").count() == 1
    for place in ("#scenarios tbody th", ".scenario h3", ".preview h4"):
        assert sorted(page.locator(place).all_inner_texts()) == sorted(HOSTILE_NAMES)
    assert all(name in page.inner_text(".findings") and name in " ".join(printed.split()) for name in HOSTILE_NAMES)
    charted = page.locator("#mix svg text").all_text_contents()
    assert all(any(text.startswith(name[:25]) for text in charted) for name in HOSTILE_NAMES)


def test_a_thumbnail_shows_its_moment_with_the_subject_in_the_middle(small_dataset):
    dataset = open_dataset(small_dataset)
    segment = next(dataset.segments(scenario="wall_push"))
    (moment,) = segment.episode.table("moments").to_pylist()
    strip = draw_strip(dataset, profile_of(dataset), segment, moment, 10**6)
    assert moment["start_tick"] <= strip.ticks[1] <= moment["start_tick"] + moment["ticks"]
    clip = segment.episode.clip(strip.ticks[1], 1, segment.player, size=(640, 480), boxes=True)
    pixels = cv2.imdecode(np.frombuffer(base64.b64decode(strip.jpeg), np.uint8), cv2.IMREAD_COLOR_RGB)
    tile = cv2.resize(np.hsplit(pixels, 3)[1], (260, 195))[:, :-4]
    _, likeness, _, (left, top) = cv2.minMaxLoc(cv2.matchTemplate(clip.frames[0, 0], tile, cv2.TM_CCOEFF_NORMED))
    (box,) = clip.boxes[clip.boxes["entity_id"] == moment["subjects"][0]]
    assert likeness > 0.7 and box["x0"] < left + 130 < box["x1"] and box["y0"] < top + 97 < box["y1"]


def test_the_page_stays_under_20_mb_with_the_most_pictures_and_very_many_strata(report, small_dataset):
    dataset, most_bytes = open_dataset(small_dataset), thumbnails.THUMBNAIL_BYTES // thumbnails.MOST_STRATA
    drawn = draw_strip(dataset, profile_of(dataset), next(dataset.segments()), None, most_bytes)
    assert len(base64.b64decode(drawn.jpeg)) <= most_bytes

    row = report["mix"]["strata"]["rows"][0]
    names = [f"first={'a' * 80}{number // 10},second={'b' * 80}{number % 10}" for number in range(20_000)]
    rows = [row | {"stratum": name, "status": "ok"} for name in names]
    rows[-1] |= {"status": "empty", "segments": 0}
    report["mix"]["strata"]["rows"] = rows
    report["samples"]["rows"] = [
        each | {"segment_id": str(2**62 + number), "episode_id": str(2**62), "split": "train"}
        for number, each in enumerate(rows[: thumbnails.MOST_STRATA])
    ]
    largest = Strip(base64.b64encode(bytes(most_bytes)).decode(), drawn.ticks, "moment")
    page = render_page(
        report, profile_of(dataset).labels(), {each["segment_id"]: largest for each in report["samples"]["rows"]}, {}
    )
    assert page.count("data:image/jpeg") == thumbnails.MOST_STRATA and f"Empty: {names[-1]}" in page
    assert len(page.encode()) < 20_000_000
