"""`eval codec` and `eval renderer`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ....datasets.reader import Dataset, open_dataset
from ...console import progress_bar, waiting
from ...report_page import report_folder, write_evaluation
from ...training.checkpoints import Card
from ...training.codec.stored import StoredCodec, load_codec
from ...training.machine import choose_device
from ...training.renderer.stored import load_renderer
from . import sections
from .clips import HeldOutClip, held_out_clips, mean_frame, score_baselines, score_renderer, through_codec
from .edits import edit_figures, try_edits
from .matches import compare_views, play_matches, stream_long
from .scores import by_measure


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
    section = sections.quality_section(figures, chosen, decoded, "codec")
    return write_evaluation(folder, "Codec", _facts(dataset, codec.card, codec, chosen), figures, [section])


def evaluate_renderer(data: str, models: Path, out: Path | None, device: str, effort: Effort) -> dict[str, Any]:
    renderer, dataset = load_renderer(models, device), open_dataset(data)
    renderer.card.require_vocabulary(dataset.spec.vocabulary)
    folder, size = report_folder(models, "renderer", out), renderer.codec.settings.network.size
    clips = held_out_clips(dataset, effort.clips, effort.frames, size)
    decoded = [through_codec(renderer.codec, clip.frames) for clip in clips]
    baselines = score_baselines(clips, decoded, mean_frame(dataset, size))
    with progress_bar("Clips", len(clips) * effort.seeds, "clips") as advance:
        scores, drawn = score_renderer(renderer, clips, effort.seeds, advance)
    figures = by_measure(scores | baselines)
    page = [sections.quality_section(figures, clips, drawn, "model, streaming")]
    if edited := clips[: effort.edits]:
        with progress_bar("Edits", len(edited), "clips") as advance:
            trials = try_edits(dataset, renderer, edited, advance)
        figures["edits"] = {name: edit_figures(each) for name, each in trials.items()}
        page.append(sections.edits_section(figures, trials))
    if matches := play_matches(dataset, effort.matches, effort.seconds):
        with progress_bar("Matches", effort.seconds + 1, "seconds") as advance:
            figures["long_streaming"], last = stream_long(dataset, renderer, matches, effort.seconds, advance)
        figures["agreement"], views = compare_views(dataset, renderer, matches)
        page += [sections.long_section(figures, last), sections.agreement_section(figures, views)]
    facts = _facts(dataset, renderer.card, renderer.codec, clips) | {"seeds": effort.seeds}
    return write_evaluation(folder, "Renderer", facts, figures, page)


def _facts(dataset: Dataset, card: Card, codec: StoredCodec, clips: Sequence[HeldOutClip]) -> dict[str, object]:
    shape = codec.settings.network
    return {
        "dataset": dataset.store.uri,
        "split": "test",
        "clips": len(clips),
        "frames": len(clips[0].frames),
        "size": "×".join(map(str, shape.size)),
        "codec": f"{shape.kind} {codec.digest}",
        "steps": card.progress["step"],
    }
