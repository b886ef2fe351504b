"""`isoloom art`: start, import, check and look at art packs."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click

from ...engine_bridge.credits import Credit
from ...engine_bridge.errors import InputError
from ..console import waiting
from ..formatting import table_text
from .options import json_option
from .reporting import report

_PATH = click.Path(path_type=Path)
_out_option = click.option("--out", type=_PATH, required=True, metavar="DIR", help="A new or empty folder.")


@click.group("art")
def art() -> None:
    """Start, import, check and preview art packs."""


@art.command()
@_out_option
@click.option("--only", multiple=True, metavar="PATTERN", help="Only the sheets with such names, as in 'kind/*'.")
@json_option
def export(out: Path, only: tuple[str, ...], as_json: bool) -> None:
    """Write the built-in art as a pack, to start your own from."""
    from ...engine_bridge.iso.art.folder import built_in_drawings, save_pack

    with waiting("Writing the sheets"):
        sheets = save_pack(out, built_in_drawings(only))
    _report(as_json, out, sheets, ())


@art.command("import-flare")
@click.argument("folder", type=_PATH)
@_out_option
@click.option("--kind", "kinds", multiple=True, metavar="KIND=CREATURE", help="Draw a kind as another creature.")
@json_option
def import_flare(folder: Path, out: Path, kinds: tuple[str, ...], as_json: bool) -> None:
    """Make a pack from the creatures and heroes of the game Flare, installed in FOLDER."""
    from ...engine_bridge.iso.art import flare

    if malformed := [text for text in kinds if "=" not in text]:
        raise InputError(f"--kind takes KIND=CREATURE, as in ogre=zombie, not {malformed[0]!r}.")
    with waiting("Drawing each kind"):
        sheets, credit = flare.import_flare(folder, out, dict(text.split("=", 1) for text in kinds))
    _report(as_json, out, sheets, [credit])


@art.command()
@click.argument("folder", metavar="PACK", type=_PATH)
@click.option(
    "--preview", type=_PATH, metavar="FILE", help="Also draw it: a picture (.png, .jpg) or clip (.mp4, .gif)."
)
@json_option
def check(folder: Path, preview: Path | None, as_json: bool) -> None:
    """Read a pack as a recipe would, and show what it replaces."""
    from ...engine_bridge.iso.art.folder import load_pack

    with waiting("Reading the sheets"):
        pack = load_pack(folder)
    if preview:
        from ..previews.art import write_art_preview
        from ..previews.scenario import check_preview_path

        check_preview_path(preview)
        with waiting("Playing and drawing (the first run compiles the engine)"):
            write_art_preview(preview, pack)
    _report(as_json, folder, pack.replaced, pack.credits, preview)


def _report(
    as_json: bool, folder: Path, sheets: Sequence[str], credits: Sequence[Credit], preview: Path | None = None
) -> None:
    families = ", ".join(f"{count} {name}" for name, count in Counter(each.split("/")[0] for each in sheets).items())
    rows = [
        ("Pack", str(folder)),
        ("Sheets", families or "none"),
        *(("Credit", line) for line in list(map(str, credits)) or ["none; add yours to pack.toml"]),
        ("Preview", str(preview or f"isoloom art check {shlex.quote(str(folder))} --preview art.png")),
    ]
    facts = {"pack": str(folder), "sheets": list(sheets), "credits": [asdict(credit) for credit in credits]}
    report(as_json, facts | {"preview": preview and str(preview)}, table_text(rows))
