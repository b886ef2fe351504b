"""The parts of the manual that are generated from the code.

What stands between `<!-- generated: NAME -->` and `<!-- end -->` in docs/PAGE.md is the text that the function NAME of
tests/docs/generated/PAGE.py returns. Hyphens in the page's name, and spaces in the block's, become underscores.
"""

import re
import runpy
from pathlib import Path

from support.doc_pages import ROOT

BLOCK = re.compile(r"(<!-- generated: ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)
WRITERS = ROOT / "tests/docs/generated"


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def writer_of(page):
    return WRITERS / f"{Path(page).stem.replace('-', '_')}.py"


def regenerated(page):
    functions = runpy.run_path(str(writer_of(page)))
    return BLOCK.sub(lambda block: f"{block[1]}{functions[block[2].replace(' ', '_')]()}\n{block[3]}", text_of(page))


def hand_written_words(page):
    """As `wc -w` counts them, with examples and the bars of tables."""
    return len(BLOCK.sub("", text_of(page)).split())


def table(headings, rows):
    """In Markdown. A heading that ends in a colon is aligned to the right."""
    rule = "".join("---:|" if heading.endswith(":") else "---|" for heading in headings)
    lines = [_row(heading.removesuffix(":") for heading in headings), f"|{rule}", *map(_row, rows)]
    return "\n".join(lines)


def _row(cells):
    return (
        "|"
        + "|".join(f" {' '.join(str(cell).split())} ".replace("|", "\\|").replace("  ", " ") for cell in cells)
        + "|"
    )


def code(*names):
    return ", ".join(f"`{name}`" for name in names)


def linked(text):
    """With each page that a docstring names, such as docs/game.md#combat, as a link."""

    def link(named):
        return f"[{(named[3] or named[2]).replace('-', ' ').capitalize()}]({named[1]})"

    return re.sub(r"\bdocs/(([\w-]+)\.md(?:#([\w-]+))?)", link, text)
