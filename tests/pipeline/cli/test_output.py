import json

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
