"""`eval codec` and `eval renderer` where there is no prefix: errors on test clips, beside simple baselines."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from ....datasets.loaders import ClipDataset
from ....datasets.reader import Dataset, open_dataset
from ....engine_bridge.errors import InputError
from ....engine_bridge.seeds import stable_id
from ...console import progress_bar
from ...formatting import table_text
from ...held_out import require_test_segments
from ...previews.clips import labelled
from ...report_page import Media, Section, Table, marked, report_folder, write_evaluation
from ...training.checkpoints import Card
from ...training.machine import choose_device
from ..codec.network import PAIR, to_bytes
from ..codec.stored import StoredCodec, load_codec
from ..codec.training import decibels, seats_of, some_batches
from .stored import Batch, load_predictor

_ROWS = {
    "model": "Model",
    "wrong_actions": "Model, with another clip's actions",
    "last_frame": "The last frame again",
    "codec": "Codec (the ceiling)",
    "mean_frame": "Mean frame",
}
_WAYS = {
    "next_pair": "Each pair from the true frames before it",
    "unseen": "The same, on frames that are not in train",
    "rollout": "The whole clip from its own frames",
}
_SHOWN_CLIPS, _SHOWN_FRAMES = 3, 8
_LABEL_PIXELS = 48
_MEAN_FRAMES = 256


def evaluate_codec(data: str, models: Path, out: Path | None, device: str, clips: int, frames: int) -> dict[str, Any]:
    codec, dataset = load_codec(models, choose_device(device)), open_dataset(data)
    folder, batches = report_folder(models, "codec", out), _test_clips(dataset, codec, clips, frames, 0)
    singles = ClipDataset(dataset, 1, size=codec.settings.network.size, seats=seats_of(dataset), split=_fitted(dataset))
    mean = torch.cat([batch["frames"][:, 0] for batch in some_batches(singles, _MEAN_FRAMES)]).float().mean(0)
    errors = defaultdict[str, list[float]](list)
    for batch in batches:
        truth = batch["frames"][:, 0]
        errors["codec"] += _errors(decoded := _through(codec, truth), truth)
        errors["mean_frame"] += _errors(mean, truth)
    figures = _figures(errors)
    section = Section("Picture quality", "", [_table(figures)], [_sheet({"Truth": truth, "Codec": decoded})])
    return write_evaluation(folder, "Codec", _facts(dataset, codec.card, batches, frames), figures, [section])


def evaluate_renderer(
    data: str, models: Path, out: Path | None, device: str, clips: int, frames: int, seeds: int
) -> dict[str, Any]:
    predictor, dataset = load_predictor(models, device), open_dataset(data)
    predictor.card.require_vocabulary(dataset.spec.vocabulary)
    folder, past = report_folder(models, "renderer", out), predictor.network.shape.past_frames
    batches = _test_clips(dataset, predictor.codec, clips, frames, past, predictor.network.seats)
    errors = {way: defaultdict[str, list[float]](list) for way in _WAYS}
    unseen = [flags[:, past:].flatten().tolist() for flags in _not_in_train(dataset, batches)]
    with progress_bar("Clips", len(batches), "batches") as advance:
        for number, (batch, wrong) in enumerate(zip(batches, _with_wrong_actions(batches), strict=True)):
            whole = batch["frames"][:, 0]
            truth, decoded = whole[:, past:], _through(predictor.codec, whole[:, past:])
            held = {
                "next_pair": whole[:, past - 1 : -1 : PAIR].repeat_interleave(PAIR, 1),
                "rollout": whole[:, [past - 1]],
            }
            for way, seed in itertools.product(held, range(seeds)):
                drawn = {
                    name: predictor.continued(given, stable_id(number, seed), from_truth=way == "next_pair")
                    for name, given in (("model", batch), ("wrong_actions", wrong))
                }
                for name, pictures in (drawn | {"last_frame": held[way], "codec": decoded}).items():
                    errors[way][name] += (found := _errors(pictures, truth))
                    if way == "next_pair":
                        errors["unseen"][name] += itertools.compress(found, unseen[number])
            if not number:
                sheet = _sheet({"Truth": truth, "Model": drawn["model"], "Wrong actions": drawn["wrong_actions"]})
            advance(1)
    figures = {way: _figures(found) for way, found in errors.items() if found["model"]}
    sections = [Section(_WAYS[way], "", [_table(each)], [sheet] * (way == "rollout")) for way, each in figures.items()]
    facts = _facts(dataset, predictor.card, batches, frames) | {"seeds": seeds, "unseen_frames": sum(map(sum, unseen))}
    return write_evaluation(folder, "Renderer", facts, figures, sections)


def summary_text(figures: Mapping[str, Any]) -> str:
    parts = [(title, figures[way]) for way, title in _WAYS.items() if way in figures] or [("", figures)]
    tables = (table_text(_table(part).rows, (title, *_table(part).header[1:])) for title, part in parts)
    return "\n\n".join([*tables, f"Open {figures['page']}"])


def _fitted(dataset: Dataset) -> str:
    return "train" if next(dataset.segments(split="train"), None) else "test"


def _test_clips(
    dataset: Dataset, codec: StoredCodec, count: int, frames: int, past: int, seats: int = 0
) -> Sequence[Batch]:
    """A fixed random choice among all the clips of the test split."""
    if frames % PAIR:
        raise InputError(f"Frames are drawn in pairs, so a clip cannot have {frames}. Give an even --frames.")
    require_test_segments(dataset)
    size, seats = codec.settings.network.size, seats or seats_of(dataset)
    try:
        clips = ClipDataset(dataset, past + frames, stride=1, size=size, seats=seats, split="test")
    except InputError as error:
        raise InputError(f"No test clips of {past + frames} frames can be read. Lower --frames. {error}") from None
    if len(clips) < 2:
        raise InputError(f"Evaluating needs two test clips of {past + frames} frames. Capture more, or lower --frames.")
    return some_batches(clips, count)


def _not_in_train(dataset: Dataset, batches: Sequence[Batch]) -> tuple[Tensor, ...]:
    """For each batch, bool[clips, frames]. A game with few layouts shows many of the same pictures in every split."""
    clips = []
    for batch in batches:
        for episode, player, ticks in zip(
            *(batch[name].tolist() for name in ("episode_id", "player", "ticks")), strict=True
        ):
            views = dataset.episode(episode).table("views").to_pylist()
            by_tick = {row["tick"]: row["checksum"] for row in views if row["player"] == player}
            clips.append([by_tick.get(tick, 0) for tick in ticks])  # A frame that is drawn on demand has no checksum.
    checksums = np.array(clips)
    is_unseen = np.ones(checksums.shape, np.bool_)
    for shard in (shard for shard in dataset.shards if shard.summary.frames):
        episodes, shown = (column.to_numpy() for column in shard.table("views", ["episode_id", "checksum"]).columns)
        train = [episode.episode_id for episode in shard.episodes() if episode.split == "train"]
        is_unseen &= ~np.isin(checksums, shown[np.isin(episodes, train)])
    return torch.split(torch.from_numpy(is_unseen), [len(batch["player"]) for batch in batches])


def _with_wrong_actions(batches: Sequence[Batch]) -> list[Batch]:
    """Each clip gets the actions of the one before it in the shuffled order."""
    sizes = [len(batch["player"]) for batch in batches]
    moved = {
        name: torch.split(torch.cat([batch[name] for batch in batches]).roll(1, 0), sizes)
        for name in ("actions", "acted")
    }
    return [{**batch, **{name: parts[number] for name, parts in moved.items()}} for number, batch in enumerate(batches)]


@torch.no_grad()
def _through(codec: StoredCodec, clips: Tensor) -> Tensor:
    pairs = (clip.reshape(-1, PAIR, *clip.shape[1:]) for clip in clips)
    return torch.stack([to_bytes(codec.network.decode(codec.encode(each))).flatten(0, 1).cpu() for each in pairs])


def _errors(drawn: Tensor, truth: Tensor) -> list[float]:
    """Each frame's mean squared error, clip after clip, with colours from 0 to 1."""
    return ((drawn.float() - truth) / 255).square().flatten(2).mean(2).flatten().tolist()


def _figures(errors: Mapping[str, Sequence[float]]) -> dict[str, Any]:
    mse = {name: float(np.mean(errors[name])) for name in _ROWS if name in errors}
    return {"mse": mse, "psnr": {name: float(decibels(error)) for name, error in mse.items()}}


def _table(figures: Mapping[str, Any]) -> Table:
    mse = figures["mse"]
    rows = [
        (
            marked(_ROWS[name], name == "model" and error > mse["last_frame"]),
            f"{figures['psnr'][name]:.2f}",
            f"{error:.5f}",
        )
        for name, error in mse.items()
    ]
    return Table(("", "PSNR", "MSE"), rows)


def _facts(dataset: Dataset, card: Card, batches: Sequence[Batch], frames: int) -> dict[str, object]:
    height, width = batches[0]["frames"].shape[3:5]
    clips = sum(len(batch["player"]) for batch in batches)
    where = {"dataset": dataset.store.uri, "split": "test", "clips": clips, "frames": frames}
    return where | {"size": f"{width}×{height}", "steps": card.progress["step"]}


def _sheet(films: Mapping[str, Tensor]) -> Media:
    rows = [
        labelled(
            np.pad(np.hstack(list(film[clip, :_SHOWN_FRAMES].numpy())), ((_LABEL_PIXELS, 0), (0, 0), (0, 0))), name
        )
        for clip in range(min(_SHOWN_CLIPS, len(films["Truth"])))
        for name, film in films.items()
    ]
    picture = cv2.imencode(".png", np.vstack(rows)[..., ::-1])[1].tobytes()
    return Media("side_by_side.png", picture, "The first frames of some test clips.")
