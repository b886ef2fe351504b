"""The manual's generated blocks are those of today's code.

Run this file as a script (`make docs`) to rewrite them, and to count each page's hand-written words. It takes the
pages to do, such as docs/audit.md, and does them all without any.
"""

import sys
from pathlib import Path

import pytest

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))

from support.doc_blocks import BLOCK, WRITERS, hand_written_words, regenerated, text_of, writer_of
from support.doc_pages import PAGES, ROOT

GENERATED = [page for page in PAGES if writer_of(page).exists()]


@pytest.mark.parametrize("page", GENERATED)
def test_a_page_s_blocks_are_up_to_date(page):
    assert text_of(page) == regenerated(page), "Run: make docs"


def test_every_block_has_a_writer_and_every_writer_a_block():
    marked = {writer_of(page) for page in PAGES if BLOCK.search(text_of(page))}
    assert marked == set(WRITERS.glob("*.py"))


if __name__ == "__main__":
    pages = sys.argv[1:] or [page for page in PAGES if page != "CHANGELOG.md"]
    for page in pages:
        if page in GENERATED:
            (ROOT / page).write_text(regenerated(page), encoding="utf-8")
        print(f"{hand_written_words(page):6}  {page}")
    print(f"{sum(map(hand_written_words, pages)):6}  hand-written words")
