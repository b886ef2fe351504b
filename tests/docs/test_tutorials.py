"""Follows each tutorial word for word, and holds the commands to the output that it shows."""

import json
import re
from pathlib import Path

import duckdb
import pytest

from isoloom.datasets.reader import open_dataset
from support.doc_pages import TUTORIALS, blocks_of
from support.doc_scaling import localized
from support.doc_shell import commands_in, find_command
from support.small_datasets import run_cli, write_recipe

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def on_this_machine(arguments):
    """tests/capture/hosts runs the cluster's command on a real one."""
    words = [localized(word) for word in arguments if word not in ("--address", "auto")]
    has_workers = any("--workers" in option.opts for option in find_command(words)[1].params)
    return words + ["--workers", "0"] * has_workers


def follow(page):
    """Gives the commands' exit statuses, and the names that its Python defines. In output, `…` stands for anything."""
    statuses, names, printed = [], {}, ""
    for block in blocks_of(page):
        if block.saved_as:
            write_recipe(".", block.text, block.saved_as)
        elif block.language == "python":
            exec(block.text, names)
        elif block.language == "sh":
            ran = [run_cli(*on_this_machine(words[1:]), status=None) for words in commands_in(block.text)]
            statuses += [each.status for each in ran]
            printed = "".join(each.stdout for each in ran)
        else:
            for line in block.text.splitlines():
                assert re.search(rf"(?m)^{re.escape(line).replace('…', '.*')}$", printed), f"{line}\n\n{printed}"
    return statuses, names


def segments_by_stratum(dataset):
    return dict(duckdb.execute(f"SELECT stratum, count(*) FROM '{dataset}/segments/*.parquet' GROUP BY ALL").fetchall())


def test_each_tutorial_has_a_test():
    assert [Path(page).stem for page in TUTORIALS] == ["tutorial-audit", "tutorial-corpus", "tutorial-edge-case"]


def test_generating_a_corpus_gives_a_batch_and_the_same_fingerprint_elsewhere():
    statuses, names = follow("docs/tutorial-corpus.md")
    assert statuses == [0, 0, 0] and Path("corpus/preview/clip.mp4").is_file()
    assert names["batch"]["frames"].shape == (4, 1, 16, 480, 640, 3)
    assert open_dataset("corpus").fingerprint == open_dataset("elsewhere/bucket/corpus").fingerprint


def test_adding_an_edge_case_records_it_for_each_hero_class():
    assert follow("docs/tutorial-edge-case.md")[0] == [0, 0, 0] and Path("double_hit.mp4").is_file()
    assert list(segments_by_stratum("edge_cases").values()) == [2] * 5
    assert json.loads(Path("edge_cases/audit/report.json").read_text(encoding="utf-8"))["verdict"]["passed"]


def test_auditing_fails_the_check_until_the_knights_are_topped_up():
    assert follow("docs/tutorial-audit.md")[0] == [0, 1, 0, 0, 0]
    counts = {f"direction={way},hero={hero}": count for way in "ne" for hero, count in (("archer", 18), ("knight", 10))}
    assert segments_by_stratum("lopsided") == counts
