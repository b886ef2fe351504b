"""`eval codec` and `eval renderer`: runs the measurements, and lays the figures out for the page and as text."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ....datasets.audit.wording import counted
from ....datasets.reader import Dataset, open_dataset
from ....engine_bridge.iso.geometry import TICK_RATE
from ....engine_bridge.protocol import Pixels
from ...console import progress_bar, waiting
from ...formatting import table_text
from ...previews.clips import encode_clip, labelled
from ...report_page import Media, Section, Table, marked, percent, report_folder, write_evaluation
from ...training.checkpoints import Card
from ...training.machine import choose_device
from ..codec.stored import StoredCodec, load_codec
from .consistency import Trial, compare_views, edit_figures, play_matches, stream_long, try_edits
from .quality import HeldOutClip, by_measure, held_out_clips, mean_frame, score_baselines, score_renderer, through_codec
from .streaming import load_renderer

SHOWN_CLIPS = 6
_SHOWN_WIDTH = 320
_GAP = 4
_ROWS = {
    "streaming": "Streaming",
    "cold_start": "Cold start",
    "codec": "Codec (the ceiling)",
    "mean_frame": "Mean frame",
    "wrong_prefix": "Another clip's prefix",
}
_VIEWS = {"model": "Model", "codec": "Codec", "compositor": "Compositor", "unaligned": "Model, views not aligned"}

Figures = Mapping[str, Any]


class Effort(NamedTuple):
    """The options of `eval renderer`."""

    clips: int
    frames: int
    seeds: int
    edits: int
    matches: int
    seconds: int


def evaluate_codec(data: str, models: Path, out: Path | None, device: str, clips: int, frames: int) -> dict[str, Any]:
    codec, dataset = load_codec(models, choose_device(device)), open_dataset(data)
    folder, size = report_folder(models, "codec", out), codec.settings.network.size
    with waiting("Encoding and decoding the test clips."):
        chosen = held_out_clips(dataset, clips, frames, size)
        decoded = [through_codec(codec, clip.frames) for clip in chosen]
        figures = by_measure(score_baselines(chosen, decoded, mean_frame(dataset, size)))
    section = quality_section(figures, chosen, decoded, "codec")
    return write_evaluation(folder, "Codec", _facts(dataset, codec.card, codec, chosen), figures, [section])


def evaluate_renderer(data: str, models: Path, out: Path | None, device: str, effort: Effort) -> dict[str, Any]:
    dataset = open_dataset(data)
    renderer = load_renderer(models, device, dataset.spec.vocabulary)
    folder, size = report_folder(models, "renderer", out), renderer.size
    clips = held_out_clips(dataset, effort.clips, effort.frames, size)
    decoded = [through_codec(renderer.codec, clip.frames) for clip in clips] if renderer.codec else []
    effort = effort if renderer.codec else effort._replace(seeds=1)  # Sprites are drawn alike every time.
    baselines = score_baselines(clips, decoded, mean_frame(dataset, size))
    with progress_bar("Clips", len(clips) * effort.seeds, "clips") as advance:
        scores, drawn = score_renderer(renderer, clips, effort.seeds, advance)
    figures = by_measure(scores | baselines)
    page = [quality_section(figures, clips, drawn, "model, streaming")]
    if edited := clips[: effort.edits]:
        with progress_bar("Edits", len(edited), "clips") as advance:
            trials = try_edits(dataset, renderer, edited, advance)
        figures["edits"] = {name: edit_figures(each) for name, each in trials.items()}
        page.append(edits_section(figures, trials))
    if matches := play_matches(dataset, effort.matches, effort.seconds):
        with progress_bar("Matches", effort.seconds + 1, "seconds") as advance:
            figures["long_streaming"], last = stream_long(dataset, renderer, matches, effort.seconds, advance)
        figures["agreement"], views = compare_views(dataset, renderer, matches)
        page += [long_section(figures, last), agreement_section(figures, views)]
    facts = _facts(dataset, renderer.card, renderer.codec, clips) | {"seeds": effort.seeds}
    return write_evaluation(folder, "Renderer", facts, figures, page)


def _facts(dataset: Dataset, card: Card, codec: StoredCodec | None, clips: Sequence[HeldOutClip]) -> dict[str, object]:
    return {
        "dataset": dataset.store.uri,
        "split": "test",
        "clips": len(clips),
        "frames": len(clips[0].frames),
        "size": "×".join(map(str, clips[0].frames.shape[2:0:-1])),
        "codec": f"{codec.settings.network.kind} {codec.digest}" if codec else "none",
        "steps": card.progress["step"],
    }


def quality_section(figures: Figures, clips: Sequence[HeldOutClip], drawn: Sequence[Pixels], maker: str) -> Section:
    pairs = [(clip.frames, frames) for clip, frames in zip(clips[:SHOWN_CLIPS], drawn, strict=False)]
    rows = [
        [pair[side][-1] for pair in pairs[first : first + 3]] for first in range(0, len(pairs), 3) for side in (0, 1)
    ]
    labels = ("Truth", maker.capitalize())
    frames = (_sheet([[pair[side][n] for pair in pairs[:3]] for side in (0, 1)], labels) for n in range(len(drawn[0])))
    media = [
        _picture(
            "side_by_side.png", rows, f"The first clips' last frames: the truth, and under it the {maker}.", labels
        ),
        Media("side_by_side.mp4", encode_clip(frames, TICK_RATE // 3), "The same in motion, at a third of the speed."),
    ]
    text = "Colours run from 0 to 1, and PSNR is that of the mean squared error over all clips and seeds."
    return Section("Picture quality", text, [_quality_table(figures)], media)


def long_section(figures: Figures, pictures: Sequence[Pixels]) -> Section:
    long = figures["long_streaming"]
    seconds = long["psnr_by_second"]
    table = Table(["Second", *map(str, seconds)], [["PSNR", *seconds.values()]], "Scenes differ, so these vary")
    picture = _picture("long_streaming.png", [[each] for each in pictures], "The last frames: truth and model.")
    return Section("Long streaming", _long_text(figures), [table], [picture])


def edits_section(figures: Figures, trials: Mapping[str, Sequence[Trial]]) -> Section:
    text = (
        "The state is edited in mid-stream. An edit is followed if, on the pixels that it changes, the drawings before "
        "and after are each nearer to their own truth than to the other. Change drawn is the part of the true "
        "difference that the model's difference contains."
    )
    rows = [each[0].pictures for each in trials.values() if each]
    caption = "The first trial of each edit: the truth before and after, then the model before and after."
    return Section("Edits", text, [_edits_table(figures)], [_picture("edits.png", rows, caption)] if rows else [])


def agreement_section(figures: Figures, pictures: Sequence[Pixels]) -> Section:
    text = (
        "Two players' pictures of the ground that both see, in "
        f"{counted(figures['agreement']['meetings'], 'meeting')}. The compositor's differ too, since each player's "
        "own hero has a ring and a bar of another colour."
    )
    media = [_picture("agreement.png", [[each] for each in pictures], "Two views by the model.")] if pictures else []
    return Section("Agreement between views", text, [_agreement_table(figures)], media)


def summary_text(figures: Figures) -> str:
    tables = [_quality_table(figures)]
    tables += [_edits_table(figures)] if "edits" in figures else []
    tables += [_agreement_table(figures)] if "agreement" in figures else []
    lines = [_long_text(figures)] if "long_streaming" in figures else []
    return "\n\n".join([*(table_text(table.rows, table.header) for table in tables), *lines, f"Open {figures['page']}"])


def _quality_table(figures: Figures) -> Table:
    mse = figures["mse"]
    columns = [
        (part[measure], digits)
        for part in (figures, figures["entity_boxes"])
        for measure, digits in (("psnr", 2), ("ssim", 3), ("mse", 5))
    ]
    rows = [
        [
            marked(title, mse[name] > mse["mean_frame"] and name != "wrong_prefix"),
            *(_number(column[name], digits) for column, digits in columns),
        ]
        for name, title in _ROWS.items()
        if name in mse
    ]
    return Table(["", "PSNR", "SSIM", "MSE", "PSNR in boxes", "SSIM in boxes", "MSE in boxes"], rows)


def _edits_table(figures: Figures) -> Table:
    rows = [
        [
            name.replace("_", " ").capitalize(),
            edit["trials"],
            *(percent(edit[key], 0) or "–" for key in ("followed", "change_drawn")),
        ]
        for name, edit in figures["edits"].items()
    ]
    return Table(["Edit", "Trials", "Followed", "Change drawn"], rows)


def _agreement_table(figures: Figures) -> Table:
    rows = [[title, _number(figures["agreement"]["psnr"].get(name), 2)] for name, title in _VIEWS.items()]
    return Table(["Two views by", "PSNR between them"], rows)


def _long_text(figures: Figures) -> str:
    long = figures["long_streaming"]
    return (
        f"After {long['seconds']} s of streaming, the next second scores {long['psnr']:.2f} dB; a fresh stream scores "
        f"{long['fresh_psnr']:.2f} dB on the same frames. Matches: {long['matches']}. "
        f"Resets at portals and respawns: {long['resets']}."
    )


def _number(value: float | None, digits: int) -> str:
    return "–" if value is None else f"{value:.{digits}f}"


def _picture(name: str, rows: Sequence[Sequence[Pixels]], caption: str, labels: Sequence[str] = ()) -> Media:
    return Media(name, cv2.imencode(".png", _sheet(rows, labels)[..., ::-1])[1].tobytes(), caption)


def _sheet(rows: Sequence[Sequence[Pixels]], labels: Sequence[str] = ()) -> Pixels:
    """Small frames are enlarged by repeating their pixels. The rows take the `labels` in turn."""
    zoom = max(_SHOWN_WIDTH * 3 // 4 // len(rows[0][0]), 1)
    height, width = (zoom * side + _GAP for side in rows[0][0].shape[:2])
    sheet = np.full((len(rows) * height - _GAP, len(rows[0]) * width - _GAP, 3), 255, np.uint8)
    for row, pictures in enumerate(rows):
        for column, picture in enumerate(pictures):
            sheet[row * height :, column * width :][: height - _GAP, : width - _GAP] = picture.repeat(zoom, 0).repeat(
                zoom, 1
            )
        if labels:
            first = sheet[row * height :][:height, :width]
            first[:] = labelled(first, labels[row % len(labels)])
    return sheet
