"""Reads README.md and the manual as a Markdown viewer does: fenced blocks, code spans, links and headings."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [str(path.relative_to(ROOT)) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])]
TUTORIALS = [page for page in PAGES if page.startswith("docs/tutorial-")]


class Block(NamedTuple):
    place: str
    language: str
    text: str

    @property
    def saved_as(self):
        """The file that its first line names, or that a scenario's function is named for."""
        named = re.match(r"(?:#|--) ([\w/-]+\.(?:py|toml|sql))\b", self.text) or re.search(
            r"^@scenario.*\ndef (\w+)", self.text, re.M
        )
        return named and (named[1] if "." in named[1] else f"{named[1]}.py")

    @property
    def excerpt_of(self):
        """The file of the project that its first line says it is from."""
        named = re.match(r"# From (\S+)\n", self.text)
        return named and ROOT / named[1]


@functools.cache
def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def blocks_of(page):
    fences = [token for token in _tokens(page) if token.type in ("fence", "code_block")]
    return [Block(f"{page}:{token.map[0] + 1}", token.info.strip(), token.content) for token in fences]


def spans_of(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links_of(page):
    html = "".join(token.content for token in (*_tokens(page), *_inline(page)) if token.type.startswith("html"))
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in _inline(page)]
    return [*filter(None, targets), *re.findall(r'(?:href|src)="([^"]+)"', html)]


def anchors_of(page):
    """As GitHub makes them from headings."""
    tokens = _tokens(page)
    titles = (tokens[place + 1].children for place, token in enumerate(tokens) if token.type == "heading_open")
    return {
        re.sub(r"[^\w -]", "", "".join(part.content for part in title).lower()).replace(" ", "-") for title in titles
    }
