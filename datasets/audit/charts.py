"""Charts as inline SVG. Their words stay text, so the page can be searched and any script is drawn by the browser."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter
from matplotlib.transforms import Affine2D

from .wording import percent

Arguments = ParamSpec("Arguments")

INK, QUIET, LINE = "#1c2430", "#667085", "#e4e7ec"
SERIES = ("#b4bfce", "#2f6fde")
"""For what is compared, and for what matters."""
REFERENCE = "#d97706"
LINES = ("#2f6fde", "#d97706", "#12875a", "#c2357a", "#7a5af8", "#0e9ab5", "#8a6d3b", "#667085")

_ROW, _LONGEST_NAME, _MOST_BARS = 17, 26, 48
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "isoloom",
    "text.parse_math": False,  # Users' names may hold dollar signs.
    "text.color": INK,
    "font.size": 11,
    "axes.edgecolor": LINE,
    "axes.labelcolor": QUIET,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "grid.color": LINE,
    "xtick.color": QUIET,
    "ytick.color": QUIET,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}


def _as_svg(draw: Callable[Arguments, Axes | Figure]) -> Callable[Arguments, Markup]:
    @wraps(draw)
    def chart(*arguments: Arguments.args, **options: Arguments.kwargs) -> Markup:
        text = io.StringIO()
        with matplotlib.rc_context(), warnings.catch_warnings():
            matplotlib.rcdefaults()  # Whatever the user's own settings are.
            matplotlib.rcParams.update(_STYLE)
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = draw(*arguments, **options).figure
            assert isinstance(figure, Figure)
            canvas: Any = FigureCanvasSVG(figure)
            canvas.print_svg(text, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return Markup(text.getvalue()[text.getvalue().index("<svg") :])

    return chart


@_as_svg
def share_bars(
    names: Sequence[str], series: Sequence[Sequence[int]], width: int = 340, marks: Sequence[float | None] = ()
) -> Figure:
    """A row for each name, with a bar for its share of each series. The last series' share is written out."""
    shares = [np.array(counts) / max(sum(counts), 1) for counts in series]
    rows = np.sort(np.argsort(-shares[-1], kind="stable")[:_MOST_BARS]).tolist()
    shown = [_shortened(names[row]) for row in rows]
    height, left = _ROW * len(rows) + 4, 10 + 6.6 * max(map(len, shown), default=0)
    longest = max([1e-9, *(each.max(initial=0) for each in shares), *filter(None, marks)])
    # With no axis to show, the bars go straight onto the figure: making axes would take a third of the time.
    figure, scale = _figure(width, height), (width - left - 46) / longest
    data = Affine2D().scale(scale, -_ROW).translate(left, height - 2 - _ROW / 2)
    thickness = 0.72 / len(series)
    for number, (lengths, colour) in enumerate(zip(shares, SERIES[-len(series) :], strict=True)):
        tops = np.arange(len(rows)) - 0.36 + number * thickness
        bars = [
            [(0, y), (x, y), (x, y + thickness), (0, y + thickness)] for x, y in zip(lengths[rows], tops, strict=True)
        ]
        figure.add_artist(PolyCollection(bars, facecolors=colour, linewidths=0, transform=data))
    for place, (row, name) in enumerate(zip(rows, shown, strict=True)):
        colour = INK if any(counts[row] for counts in series) else "#c4320a"
        figure.text(-7 / scale, place + 0.22, name, ha="right", color=colour, transform=data)
        figure.text(longest + 7 / scale, place + 0.22, percent(shares[-1][row]), color=QUIET, transform=data)
    if marks:
        marked = np.array(marks, float)[rows]
        figure.add_artist(Line2D(marked, range(len(rows)), ls="", marker="D", ms=5, color=REFERENCE, transform=data))
    return figure


@_as_svg
def columns(names: Sequence[str], series: Sequence[Sequence[float]], label: str, of_whole: bool = True) -> Axes:
    """Columns side by side for each name: each value's share of its series, or the shares as given."""
    axes, width = _axes(340, 170, left=42, right=4, bottom=36), 0.8 / len(series)
    for number, (values, colour) in enumerate(zip(series, SERIES[-len(series) :], strict=True)):
        heights = np.array(values) / (max(sum(values), 1) if of_whole else 1)
        lefts = np.arange(len(names)) - 0.4 + number * width
        bars = [[(x, 0), (x, y), (x + width, y), (x + width, 0)] for x, y in zip(lefts, heights, strict=True)]
        axes.add_collection(PolyCollection(bars, facecolors=colour, linewidths=0))
    step = 1 + len(names) * (1 + max(map(len, names), default=0)) // 44
    axes.set_xticks(range(0, len(names), step), names[::step])
    axes.autoscale_view()
    _finish_with_shares(axes, label)
    return axes


@_as_svg
def cumulative_lines(series: Sequence[Mapping[str, int]], label: str) -> Axes:
    """For each series, the share of its counts that are at or under each length."""
    axes = _axes(520, 220, left=42, right=12, bottom=36)
    for number, counts in enumerate(series):
        reached = np.cumsum([0, *counts.values()]) / sum(counts.values())
        axes.step([1, *map(int, counts)], reached, where="post", color=LINES[number % len(LINES)], linewidth=1.6)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(NullLocator())
    _finish_with_shares(axes, label)
    return axes


def _axes(width: float, height: float, left: float, right: float, bottom: float) -> Axes:
    """Margins are given in points, since laying a figure out by its contents takes longer than drawing it."""
    box = (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + 8) / height)
    return _figure(width, height).add_axes(box)


def _figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width / 72, height / 72), dpi=72, frameon=False)


def _finish_with_shares(axes: Axes, label: str) -> None:
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=(1, 2, 5, 10)))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="y")
    axes.set_xlabel(label)
    # Fixed places spare matplotlib from measuring every tick label to find them.
    axes.xaxis.set_label_coords(0.5, -21 / axes.bbox.height)
    axes.yaxis.set_label_coords(0, 0.5)
    axes.set_title("", y=1)


def _shortened(name: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    return printable if len(printable) <= _LONGEST_NAME else f"{printable[: _LONGEST_NAME - 1]}…"
