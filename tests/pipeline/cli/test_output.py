import json

import numpy as np

from isoloom.pipeline.report_page import write_evaluation
from support.browser_readers import through_javascript
from support.small_datasets import run_cli, write_recipe

SEED = 2**63 - 1
RECIPE = f"""
seed = {SEED}
resolution = [64, 48]
map_pool = 2
corpora = []
[[mix]]
scenario = "solo_movement"
segments = 2
"""


def test_javascript_reads_the_commands_json_and_the_audit_s_unchanged(page, tmp_path):
    recipe, data = write_recipe(tmp_path, RECIPE), tmp_path / "data"
    commands = [
        ("run", recipe, "--out", data, "--workers", 0),
        ("audit", data, "--workers", 0),
        ("verify", data, "--workers", 0),
        (
            "scenario",
            "preview",
            "wall_push",
            "--stratum",
            "direction=n,hero=archer",
            "--episode",
            SEED,
            "--out",
            tmp_path / "preview.png",
        ),
        ("info", data),
    ]
    printed = [run_cli(*command, "--json").stdout for command in commands]
    for text in [*printed, (data / "audit/report.json").read_text()]:
        assert json.loads(through_javascript(page, text)) == json.loads(text)
    assert json.loads(printed[-1])["seed"] == str(SEED)


def test_an_evaluation_s_report_is_strict_json(page, tmp_path):
    figures = {"id": np.int64(SEED), "safe": 2**53 - 1, "psnr": [float("inf"), np.float32("nan"), 1.5]}
    write_evaluation(tmp_path, "Title", {}, figures, [])
    report = json.loads(through_javascript(page, (tmp_path / "report.json").read_text()))
    assert [report[name] for name in figures] == [str(SEED), 2**53 - 1, [None, None, 1.5]]
