"""Sets the figures out in Markdown, for docs/benchmarks.md."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from isoloom.pipeline.formatting import size_text

GOALS = (
    "| On one core | isoloom | Yardstick | Ratio | Goal |",
    "|---|---:|---|---:|---:|",
    "| Stored lossless frames a second | {stored_frames_per_second:,.0f} | {vizdoom_jpeg_frames_per_second:,.0f}: "
    "ViZDoom as JPEG q85 in Parquet † | {stored_against_vizdoom_jpeg:.1f}× | 3×, aiming for 4× |",
    "| | | {vizdoom_ticks_per_second:,.0f}: ViZDoom stepping, nothing recorded † | "
    "{stored_against_vizdoom_stepping:.1f}× | 1× |",
    "| Bytes a frame | {bytes_per_frame:,.0f} | {png_bytes_per_frame:,.0f}: the same frames as PNG | "
    "{bytes_against_png:.2f} | At most 0.25 |",
    "| Stored lossless frames a CPU-second | {stored_frames_per_cpu_second:,.0f} | "
    "{first_release_frames_per_cpu_second:,.0f}: our first release | {stored_against_first_release:.2f}× | 1.5× |",
    "| Their bytes a frame | {stored_bytes_per_frame:,.0f} | {first_release_bytes_per_frame:,.0f}: our first release | "
    "{bytes_against_first_release:.2f} | At most 1 |",
    "| ViZDoom's frames recorded a CPU-second | {vizdoom_recorded_frames_per_cpu_second:,.0f} | "
    "{vizdoom_jpeg_frames_per_cpu_second:,.0f}: the same game as JPEG q85 in Parquet (stepping alone is "
    "{vizdoom_stepping_against_jpeg:.2f}× that) | {vizdoom_recorded_against_jpeg:.2f}× | 1.4× |",
    "| On-demand frames a second, in random clips | {on_demand_frames_per_second:,.0f} | "
    "{copied_frames_per_second:,.0f}: a memory copy of such a clip | {on_demand_against_copy:.2f} | 0.45 |",
    "| State-only ticks a second | {state_ticks_per_second:,.0f} | {vizdoom_ticks_per_second:,.0f}: "
    "ViZDoom stepping, nothing recorded † | {state_against_vizdoom_stepping:.0f}× | 50× |",
    "| | | {bare_loop_ticks_per_second:,.0f}: our bare engine loop | {state_against_bare_loop:.2f} | 0.5 |",
    "| State-only entity-steps a second | {entity_steps_per_second:,.0f} | | | |",
    "| `isoloom run` to its first shard, Ray included | {first_shard_seconds:.1f} s | | | 10 s |",
    "| `isoloom --help` | {help_seconds:.2f} s | | | 0.3 s |",
    "| `agora2` with on-demand frames: capture, both corpora and the audit | "
    "{agora2[on-demand][core_hours]:.1f} core-hours, projected | | | 3 core-hours |",
    "| The first shard on a new machine, which compiles | {cold_first_shard_seconds:.0f} s | | | 25 s |",
)
NOTE = (
    "† Another game. In ours, {living_entities_per_tick:.0f} entities are alive on an average tick, "
    "and the camera moves on {camera_moving_share:.0%} of frames."
)


def to_markdown(figures: Mapping[str, Any]) -> str:
    """A row whose figures were not taken is left out."""
    goals = [row for row in GOALS if figures.keys() >= set(re.findall(r"{(\w+)", row))]
    parts = [
        "\n".join(goals).format(**figures),
        NOTE.format(**figures),
        _breakdown("A stored frame", figures["microseconds_per_frame"]),
        _breakdown("A state-only tick", figures["microseconds_per_tick"]),
    ]
    return "\n\n".join(parts + ([_corpus(figures["agora2"])] if "agora2" in figures else []))


def _breakdown(title: str, microseconds: Mapping[str, float]) -> str:
    total = sum(microseconds.values())
    rows = [(part, f"{spent:.1f}", f"{spent / total:.0%}") for part, spent in microseconds.items()]
    return _table((title, "µs", "Share"), [*rows, ("In all", f"{total:.1f}", "")])


def _corpus(modes: Mapping[str, Mapping[str, float]]) -> str:
    rows = [(mode, f"{cost['core_hours']:.1f}", size_text(cost["bytes"])) for mode, cost in modes.items()]
    return _table(("`agora2`, projected, with frames", "Core-hours", "Size"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---|" + "---:|" * (len(header) - 1), *lines[1:]])
