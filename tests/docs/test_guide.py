"""Follows "My model fails on X" at its full size, without frames, and recounts what it records."""

import duckdb
import pytest

from isoloom.datasets.reader import open_dataset
from support.doc_pages import blocks_of
from support.small_datasets import run_cli, write_recipe

BASE = 'frames = "none"\ncorpora = []\nmap_pool = 32\n[[mix]]\nscenario = "full_roster_combat"\nsegments = 480'
RECOUNT = """
SELECT segment_id, map_id, list(DISTINCT [e.tick, entity_id])
FROM 'data/segments/*.parquet' s JOIN 'data/entities/*.parquet' e USING (episode_id)
JOIN 'data/world/*.parquet' w ON (w.episode_id, w.tick) = (e.episode_id, e.tick)
WHERE entry = 'knocked' AND e.tick - start_tick BETWEEN 0 AND ticks - 1 AND branch = 'knockback_blocked' AND slow > 0
GROUP BY ALL
"""


@pytest.mark.slow
def test_the_guide_records_500_true_examples_on_100_maps_and_its_audit_passes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in (block for block in blocks_of("docs/guide.md") if block.saved_as):
        write_recipe(".", block.text, block.saved_as)
    for recipe in (write_recipe(".", BASE), "knocked.toml"):
        run_cli("capture", recipe, "--out", "data", "--workers", 0)
    run_cli("audit", "data", "--check", "--workers", 0)

    dataset, shown = open_dataset("data"), {}
    for segment_id, map_id, subjects in duckdb.connect(config={"threads": 1}).execute(RECOUNT).fetchall():
        segment = dataset.segment(segment_id)
        boxes = (segment.episode.clip(tick, 1, segment.player, boxes=True).boxes for tick, _ in subjects)
        if any(subject in each["entity_id"] for (_, subject), each in zip(subjects, boxes, strict=True)):
            shown[segment_id] = map_id
    assert len(shown) == 500 and len(set(shown.values())) >= 100
