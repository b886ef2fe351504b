"""What to export, and how."""

from dataclasses import dataclass

from ...engine_bridge.protocol import Size


@dataclass(frozen=True)
class ExportOptions:
    format: str
    size: Size | None = None
    length: int | None = None
    """Frames in a clip; by default, a whole segment."""
    skip: int = 1
    lossless: bool = False
    scenario: tuple[str, ...] = ()
    stratum: tuple[str, ...] = ()
    split: tuple[str, ...] = ()
    event: tuple[str, ...] = ()
