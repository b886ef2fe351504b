"""`isoloom bench score`: scores a folder, and reports it as JSON, as text, and as a page with the worst cases."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ...engine_bridge.iso.geometry import TICK_RATE
from ...engine_bridge.iso.picture.camera import resized
from ..console import warn
from ..formatting import table_text
from ..previews.clips import encode_clip, labelled
from ..report_page import Media, Section, Table, marked, report_folder, write_evaluation
from .failures import check_recipe_path, write_recipe
from .faults import FAULTS
from .predictions import Predictions, middle
from .scoring import Scored, compared, figures, score_folders
from .state_judge import ELSEWHERE, NEITHER, TRUTH
from .suite import open_suite
from .video_judge import region_of

_NAMED = 10
_PANEL = (320, 240)
_SHOWN_CONTEXT, _SLOWER = 8, 3
_MARK = (255, 220, 0)


class Request(NamedTuple):
    suite: str
    predictions: Path
    against: Path | None = None
    out: Path | None = None
    clips: int = 3
    recipe: Path | None = None
    segments: int = 1000


def score(request: Request) -> dict[str, Any]:
    suite = open_suite(request.suite)
    folders = [Predictions(folder, suite) for folder in (request.predictions, request.against) if folder]
    if request.recipe:
        check_recipe_path(request.recipe)
    page_folder = report_folder(Path(), "", request.out or request.predictions / "report")
    results = score_folders(suite, folders)
    for folder, scored in zip(folders, results, strict=True):
        _warn_of_problems(folder, scored)
    result = figures(results[0]) | {"against": compared(*results) if request.against else None}
    result["recipe"] = request.recipe and write_recipe(request.recipe, suite, results[0], request.segments)
    facts = {"suite": suite.uri, "fingerprint": suite.fingerprint, "predictions": str(request.predictions)}
    facts |= {"against": str(request.against)} if request.against else {}
    sections = [Section("Outcome", _METHOD, [_table(result)])]
    for folder, scored in zip(folders, results, strict=True):
        if rows := [(one.case.name, one.problem) for one in scored if one.problem]:
            table = Table(("Case", "Problem"), rows)
            sections.append(Section("Not scored", f"These count as wrong in {folder.folder}.", [table]))
    for name, about in suite.about["scenarios"].items():
        cases = [each for each in zip(*results, strict=True) if each[0].case.scenario == name]
        sections.append(_scenario_section(name, about["summary"], cases, folders, request.clips))
    return write_evaluation(page_folder, "Benchmark", facts, result, sections)


_METHOD = (
    "Outcome is the share of cases whose prediction shows the truth, averaged over scenarios. The rest show a foil, or "
    "neither. Chance is what a random pick among the truth and the foils would score. Frozen is the context's last "
    "frame, held. Intervals are 95%. Each scenario's worst cases follow, with a yellow outline around what is judged."
)


def _warn_of_problems(folder: Predictions, scored: Sequence[Scored]) -> None:
    if problems := [f"  {one.case.name}: {one.problem}" for one in scored if one.problem]:
        more = ["  … The page and --json name them all."] * (len(problems) > _NAMED)
        text = f"{len(problems):,} of {len(scored):,} cases have no usable prediction in {folder.folder}:"
        warn(text, "\n".join(problems[:_NAMED] + more))
    if lost := [one.case.name for one in scored if one.verdict.shows == ELSEWHERE]:
        text = f"{len(lost):,} of {len(scored):,} videos in {folder.folder} do not show their case's scenery."
        warn(text, f"They count as wrong; one is {lost[0]}. Were they made for this suite?")
    if folder.strays:
        warn(f"{len(folder.strays):,} files in {folder.folder} are for no case, such as {folder.strays[0]}.")


def _table(result: Mapping[str, Any]) -> Table:
    def number(value: float | None) -> str | None:
        return None if value is None else f"{value:.1f}"

    def row(name: str, mine: Mapping[str, Any], other: Mapping[str, Any] | None) -> list[object]:
        cells = [
            name,
            mine.get("topic", ""),
            mine["cases"],
            marked(f"{mine['outcome']:.3f}", mine["outcome"] < mine["chance"]),
        ]
        cells += ["{:.2f} to {:.2f}".format(*mine["interval"]), f"{mine['chance']:.2f}", f"{mine['foil']:.2f}"]
        cells += [number(mine["psnr"]), number(mine["frozen_psnr"])]
        if other:
            gain = marked(f"{other['difference']:+.3f}", other["difference_interval"][1] < 0)
            cells += [f"{other['outcome']:.3f}", gain, "{:+.2f} to {:+.2f}".format(*other["difference_interval"])]
            cells += [len(other["won"]), len(other["lost"])]
        return cells

    other = result["against"]
    header = ["scenario", "topic", "cases", "outcome", "interval", "chance", "foil", "PSNR", "frozen"]
    rows = [row(name, mine, other and other["scenarios"][name]) for name, mine in result["scenarios"].items()]
    return Table(
        header + ["other", "gain", "interval", "won", "lost"] * bool(other), [*rows, row("all", result, other)]
    )


def summary_text(result: Mapping[str, Any]) -> str:
    table = _table(result)
    return table_text(([("-" if cell is None else cell) for cell in row] for row in table.rows), table.header)


def _scenario_section(
    name: str, summary: str, cases: Sequence[Sequence[Scored]], folders: Sequence[Predictions], count: int
) -> Section:
    """The worst cases come first; and of the wrong ones, those that the other model got right."""
    readable = [each for each in cases if not any(one.problem for one in each)]
    readable.sort(key=lambda each: (each[0].is_right, not each[-1].is_right, each[0].verdict.lean))
    media = [
        Media(f"worst-{name}-{place}.mp4", _clip(each, folders), _caption(each), plays=True)
        for place, each in enumerate(readable[:count], 1)
    ]
    changed = [
        (mine.case.name, _words(mine), _words(other))
        for mine, *others in cases
        for other in others
        if mine.is_right != other.is_right
    ]
    tables = [Table(("Case", "This model shows", "The other shows"), changed, "Where they differ")] if changed else []
    return Section(name, summary, tables, media)


def _words(one: Scored) -> str:
    words = {TRUTH: "the truth", NEITHER: "neither", ELSEWHERE: "other scenery"}
    return "nothing usable" if one.problem else words.get(one.verdict.shows, "the foil")


def _foil_of(one: Scored) -> str:
    foils = one.case.futures.foils
    return one.verdict.shows if one.verdict.shows in foils else next(iter(foils))


def _caption(each: Sequence[Scored]) -> str:
    mine, foil = each[0], _foil_of(each[0])
    other = f", and the other model's shows {_words(each[1])}" if len(each) > 1 else ""
    words = FAULTS[foil].words if foil in FAULTS else foil
    return f"{mine.case.name} ({mine.case.stratum}). The foil: {words}. The prediction shows {_words(mine)}{other}."


def _clip(each: Sequence[Scored], folders: Sequence[Predictions]) -> bytes:
    """The end of the context and then each future, slowly. The truth has an outline around what is judged."""
    case, context = each[0].case, each[0].case.frames[-_SHOWN_CONTEXT:]
    videos = {"truth": case.truth, "foil": case.foils[_foil_of(each[0])]}
    videos |= {label: folder.read(case).video for label, folder in zip(("prediction", "other"), folders, strict=False)}
    before = [np.hstack([labelled(resized(frame, _PANEL), "context")] * len(videos)) for frame in context]
    after = []
    for now, region in enumerate(region_of(case.futures)):
        panels = [labelled(resized(middle(video[now], context[0]), _PANEL), label) for label, video in videos.items()]
        inside = cv2.resize(region.astype(np.uint8), _PANEL, interpolation=cv2.INTER_NEAREST)
        cv2.drawContours(panels[0], cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], -1, _MARK)
        after.append(np.hstack(panels))
    return encode_clip([*before, *after, *[after[-1]] * (TICK_RATE // _SLOWER)], TICK_RATE // _SLOWER)
