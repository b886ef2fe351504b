"""An engine's credits reach everything that is made of its frames."""

import html
import json
import shutil
from dataclasses import asdict

import pytest
from huggingface_hub import DatasetCard

from isoloom.engine_bridge.credits import Credit
from support.painted_datasets import painted_dataset
from support.painting_engine import PaintingEngine
from support.small_datasets import run_cli

PLAIN = Credit("Pond tiles", "Zoë and Bo", "CC-BY-SA 3.0", "a zine", "Changed in size.\nKeep this notice.")
MARKED_UP = Credit("<b>Rocks</b> | [x](y)", "A\x1b[31m\nB", "CC0")


class CreditedEngine(PaintingEngine):
    def credits(self):
        return [PLAIN, MARKED_UP, PLAIN]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("credited")
    painted_dataset(folder, shards=(1,), engine=CreditedEngine())
    return folder


def test_the_dataset_holds_each_credit_once(data):
    text = (data / "CREDITS.txt").read_text()
    assert text.count("Pond tiles, by Zoë and Bo (CC-BY-SA 3.0)\na zine\nChanged in size.\nKeep this notice.") == 1
    assert run_cli("info", data, "--json").json["credits"] == [asdict(PLAIN), asdict(MARKED_UP)]
    shown = run_cli("info", data).stdout
    assert "Pond tiles, by Zoë and Bo (CC-BY-SA 3.0)" in shown and "by A [31m B (CC0)" in shown


def test_a_dataset_of_our_own_work_has_no_credits(tmp_path):
    assert painted_dataset(tmp_path, shards=(1,)).manifest.credits == ()
    assert not (tmp_path / "CREDITS.txt").exists()


def test_a_lost_credits_file_is_noticed_and_restored(data, tmp_path):
    copy = shutil.copytree(data, tmp_path / "data")
    (copy / "CREDITS.txt").unlink()
    assert "CREDITS.txt" in run_cli("verify", copy, "--workers", 0, status=1).stdout
    run_cli("verify", copy, "--workers", 0, "--repair")
    assert (copy / "CREDITS.txt").read_bytes() == (data / "CREDITS.txt").read_bytes()


def test_the_audit_page_shows_credits_as_text(data, tmp_path):
    copy = shutil.copytree(data, tmp_path / "data")
    run_cli("audit", copy, "--workers", 0)
    page = (copy / "audit/report.html").read_text()
    assert "Zoë and Bo (CC-BY-SA 3.0)" in page
    assert html.escape(MARKED_UP.work) in page and MARKED_UP.work not in page


@pytest.mark.parametrize("kind", ["webdataset", "mp4", "huggingface"])
def test_an_export_carries_the_credits(data, tmp_path, kind):
    run_cli("export", data, "--format", kind, "--out", tmp_path, "--workers", 0)
    assert (tmp_path / "CREDITS.txt").read_bytes() == (data / "CREDITS.txt").read_bytes()
    assert json.loads((tmp_path / "export.json").read_text())["credits"][0] == asdict(PLAIN)
    card = DatasetCard.load(tmp_path / "README.md")
    assert (card.data.license, card.data.license_link) == ("other", "LICENSE")
    assert (tmp_path / "LICENSE").read_bytes() == (data / "CREDITS.txt").read_bytes()
    assert "| Pond tiles | Zoë and Bo | CC-BY-SA 3.0 | a zine |" in card.text
    assert MARKED_UP.work in html.unescape(card.text) and "<b>" not in card.text
