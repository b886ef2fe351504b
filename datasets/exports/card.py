"""An export's dataset card. Its header tells Hugging Face's `load_dataset` what to read."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

_MARKUP = re.compile(r"[^\w \-.,]|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])")


def dataset_card(description: Mapping[str, Any], patterns: Sequence[str], features: Sequence[Any]) -> str:
    """From the settings and facts in `export.json`. `patterns` match a split's files, and `features` may be empty."""
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters["text"] = _as_text
    template = Path(__file__).with_name("card.md.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).render(description, patterns=patterns, features=features)


def _as_text(name: str) -> str:
    """Character references mean themselves to both Markdown and HTML."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", name)
