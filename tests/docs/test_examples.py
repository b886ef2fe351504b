"""Runs every example of README.md and the manual, page by page, at a small scale."""

import datasets
import pytest

from isoloom.pipeline.policies.iso import evaluation as policies
from support.doc_pages import PAGES, TUTORIALS, blocks_of
from support.doc_reader import Reader
from support.doc_scaling import Supplies

QUICK = ("docs/environments.md", "docs/reading.md", "docs/situations.md", "docs/tokens.md")
WITH_EXAMPLES = [
    page for page in PAGES if page not in TUTORIALS and {block.language for block in blocks_of(page)} - {"text", "json"}
]
"""test_tutorials.py follows the tutorials, at their full size."""


@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=() if page in QUICK else pytest.mark.slow) for page in WITH_EXAMPLES]
)
def test_a_page_s_examples_run_in_order(page, small_dataset, pinned_models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(policies, "CASE_COUNTS", {"monster": 6, "companion": 4})
    reader = Reader(Supplies(small_dataset, pinned_models), monkeypatch)
    for block in blocks_of(page):
        try:
            reader.follow(block)
        except BaseException as error:
            error.add_note(f"In the example at {block.place}")
            raise
