"""Which future a predicted video shows.

The camera follows the hero, so a wrong step moves every pixel. So the prediction is first laid on the scenery, and the
foils are drawn through the truth's camera. What is left differs only around those who are judged. The truth and the
foils are then blurred and tinted as the prediction is, and it must lie decisively on the truth's side of each.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.iso.geometry import VIEW_HEIGHT, VIEW_WIDTH
from ...engine_bridge.iso.picture.camera import IsoCamera, resized
from ...engine_bridge.iso.picture.window import camera_corners, screen_position
from ...engine_bridge.iso.state import EFFECTS, ENTITIES
from ...engine_bridge.protocol import Pixels
from ...engine_bridge.records import EpisodeRecord
from .cases import Futures
from .pictures import lean
from .state_judge import ELSEWHERE, Verdict, verdict

Picture: TypeAlias = NDArray[Any]

SCALE = 4
SIZE = (VIEW_WIDTH // SCALE, VIEW_HEIGHT // SCALE)
"""Everything is judged at this size, and all lengths below are in its pixels."""

_BOX = (10, 16, 10, 6)
"""How far a figure or an effect reaches left, up, right and down from where it stands."""
_SEARCH = (48, 32)
_SOFTNESS = 1.0
"""The blur that everything gets, so that to be a little out of place costs little."""
_BLURS = (0, 0.5, 0.8, 1.2, 1.7, 2.3, 3, 3.7, 4.5, 5.5)
_LEAST_LIKENESS = 0.2
_MOST_GHOST = 0.4
_LEAST_GHOST_OFFSET = 3
_AROUND = (17, 17)
_FAINTEST = 0.3
"""How strongly the truth's figures must show. One in another pose, or a little behind, shows only in part."""
_UNFROZEN = 0.6
_LEAST_RESEMBLANCE = 0.5
"""To the truth, ground and all. A figure hides some ground, and so would any rubbish in its place."""


class _Sample(NamedTuple):
    truth: Picture
    drawn: Picture


class VideoJudge:
    def __init__(self, futures: Futures, camera: IsoCamera) -> None:
        """`camera` draws at the full size."""
        record, tick, player = futures.start
        ticks, cells = futures.ticks, next(iter(record.maps.values())).cells
        self._corners = np.stack(camera_corners(record, player, ticks), 1)
        self._foil_cameras = [
            (np.stack(camera_corners(foil, player, ticks), 1) - self._corners) / SCALE
            for foil in futures.foils.values()
        ]
        before = np.stack(camera_corners(record, player, [tick]), 1)
        self._foil_cameras.append((before - self._corners) / SCALE)

        def film(rows: EpisodeRecord, shown: Sequence[int] = ticks, corners: Picture = self._corners) -> Pixels:
            frames = (
                camera.draw(cells, (0, 0), corner, player, rows.at("entities", now), rows.at("effects", now))
                for now, corner in zip(shown, corners, strict=True)
            )
            return np.stack([resized(frame.pixels, SIZE) for frame in frames])

        nobody = EpisodeRecord(0, {"entities": ENTITIES.empty(), "effects": EFFECTS.empty()}, ())
        self._truth, self._scenery = film(record), film(nobody)
        self._foils = {name: film(foil) for name, foil in futures.foils.items()}
        last = film(record, [tick], before)[0]
        self._frozen = _over(self._scenery, {now: _laid(last, at) for now, at in enumerate(self._foil_cameras[-1])})
        self.region = region_of(futures)
        rows, columns = (np.flatnonzero(self.region.any((0, axis))) for axis in (2, 1))
        self._window = np.s_[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] if len(rows) else np.s_[:, :1, :1]

    def contrast(self) -> float:
        """How plainly a small, blurred picture tells the truth from the likest foil, or from nothing happening."""
        videos = self._truth, *self._foils.values(), self._scenery, self._frozen
        truth, *rivals = (self._inside(each, 2) for each in videos)
        return min(float(np.sqrt(np.square(truth - rival).sum() / len(self._truth))) for rival in rivals)

    def __call__(self, video: Pixels, part: Sequence[float] = (1, 1)) -> Verdict:
        """`part` is how much of the view's width and height the video shows."""
        width, height = (max(round(side * share), 1) for side, share in zip(SIZE, part, strict=True))
        small = [resized(frame, (width, height)) for frame in video]
        places = [_place(frame, scenery) for frame, scenery in zip(small, self._scenery, strict=True)]
        laid = {now: _laid(small[now], place) for now, place in enumerate(places) if place is not None}
        if len(laid) < len(small) // 4:
            return Verdict(ELSEWHERE, 0)
        blur, tint = _look([_sample(self._truth[now], *laid[now]) for now in list(laid)[:: len(laid) // 2]])

        def as_drawn(frames: Picture) -> Picture:
            return np.stack([cv2.transform(_blurred(frame, blur), tint) for frame in frames])

        ground = as_drawn(self._scenery)
        videos = _over(ground, laid), as_drawn(self._truth), ground, as_drawn(self._frozen)
        seen, truth, scenery, frozen = map(self._shapes, videos)
        leans = {
            name: _balance(seen - scenery, truth - scenery, self._shapes(as_drawn(foil)) - scenery)
            for name, foil in self._foils.items()
        }
        happens = lean(seen, truth, scenery) > _FAINTEST and lean(seen, truth, frozen) > _UNFROZEN
        happens &= bool(np.vdot(seen, truth) > _LEAST_RESEMBLANCE * np.linalg.norm(seen) * np.linalg.norm(truth))
        return verdict(leans, happens and not any(self._has_ghost(laid, blur, each) for each in self._foil_cameras))

    def _inside(self, frames: Picture, blur: float) -> Picture:
        inside: Picture = np.stack([_blurred(frame, blur) for frame in frames[self._window]])[self.region[self._window]]
        return inside

    def _shapes(self, frames: Picture) -> Picture:
        """Less the colour around, so that ground of another colour is not taken for a figure."""
        around = np.stack([cv2.blur(frame.astype(np.float32), _AROUND) for frame in frames[self._window]])
        shapes: Picture = self._inside(frames, _SOFTNESS) - around[self.region[self._window]]
        return shapes

    def _has_ghost(self, laid: dict[int, tuple[Picture, Picture]], blur: float, offsets: Picture) -> bool:
        """Whether the scenery shows twice, through two futures' cameras. Such a blend keeps its hero whole."""
        products = np.zeros((3, 4))
        for now in [now for now in laid if np.hypot(*offsets[now]) >= _LEAST_GHOST_OFFSET][-3:]:
            (frame, covered), scenery = laid[now], _detail(_blurred(self._scenery[now], blur))
            copies, covers = zip(*(_laid(scenery, sign * offsets[now]) for sign in (0, 1, -1)), strict=True)
            values = np.stack([*copies, _detail(frame)])[:, covered & covers[1] & covers[2]].reshape(4, -1)
            products += values[:3] @ values.T
        own, *others = np.linalg.lstsq(products[:, :3], products[:, 3])[0]
        return bool(max(others) > _MOST_GHOST * own)


def _balance(seen: Picture, truth: Picture, foil: Picture) -> float:
    """The truth's share in a mix of the two futures' figures, however strongly those are drawn."""
    both, apart = ((truth + foil) / 2).ravel(), (truth - foil).ravel()
    # If one future has no figure, half a figure is a blend, and not a faint truth. So the strength is drawn toward 1.
    prior = 0.02 * (apart @ apart) + 1e-9
    products = [[both @ both + prior, both @ apart], [both @ apart, apart @ apart + 1e-9]]
    strength, side = np.linalg.lstsq(products, [both @ seen.ravel() + prior, apart @ seen.ravel()])[0]
    return float(0.5 + side / max(strength, _FAINTEST))


def region_of(futures: Futures) -> NDArray[np.bool_]:
    """[ticks, height, width]: wherever on the ground any future has those who are judged, at any time."""
    places, corners = [], np.stack(camera_corners(futures.start.record, futures.start.player, futures.ticks), 1)
    for record in (futures.start.record, *futures.foils.values()):
        for table, key, ids in zip(("entities", "effects"), ("entity_id", "owner_id"), futures.judged, strict=True):
            rows = record.between(table, futures.ticks.start, futures.ticks.stop)
            places.append(np.stack(screen_position(rows[np.isin(rows[key], ids)], 0, 0), 1))
    region, (left, up, right, down) = np.zeros((len(corners), *SIZE[::-1]), bool), _BOX
    for frame, corner in zip(region, corners, strict=True):
        for x, y in {*map(tuple, ((np.concatenate(places) - corner) // SCALE).tolist())}:
            frame[max(y - up, 0) : max(y + down, 0), max(x - left, 0) : max(x + right, 0)] = True
    return region


def _blurred(picture: Picture, blur: float) -> Picture:
    values = picture.astype(np.float32, copy=False)
    return cv2.GaussianBlur(values, (0, 0), blur) if blur else values


def _detail(picture: Picture) -> Picture:
    """Brightness without its broad shapes, at even contrast, so that a bright figure outweighs no dim floor."""
    grey = cv2.transform(picture.astype(np.float32, copy=False), np.full((1, 3), 1 / 3))
    detail = cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.blur(grey, (9, 9))
    evened: Picture = detail / np.sqrt(abs(cv2.blur(detail * detail, (15, 15))) + 4)
    return evened


def _place(frame: Pixels, scenery: Pixels) -> Picture | None:
    """Where the frame's corner lies in the scenery, to a fraction of a pixel, if it shows that place at all."""
    (across, down), own, wanted = _SEARCH, _detail(frame), _detail(scenery)
    padded = cv2.copyMakeBorder(wanted, down + 1, down + 1, across + 1, across + 1, cv2.BORDER_CONSTANT)
    likeness = cv2.matchTemplate(padded, own, cv2.TM_CCORR)
    _, best, _, (x, y) = cv2.minMaxLoc(likeness[1:-1, 1:-1])
    if best <= _LEAST_LIKENESS * cv2.norm(own) * cv2.norm(wanted):
        return None
    return np.array([x - across + _peak(*likeness[y + 1, x : x + 3]), y - down + _peak(*likeness[y : y + 3, x + 1])])


def _peak(before: float, at: float, after: float) -> float:
    return float(np.clip((after - before) / max(4 * at - 2 * before - 2 * after, 1e-6), -0.5, 0.5))


def _laid(picture: Picture, corner: Picture) -> tuple[Picture, Picture]:
    """The picture with its corner moved there, and which pixels it then covers."""
    move, (x, y) = np.column_stack([np.eye(2), corner]), np.rint(corner).astype(int)
    covered, (height, width) = np.zeros(SIZE[::-1], bool), picture.shape[:2]
    covered[max(y, 0) : max(height + y, 0), max(x, 0) : max(width + x, 0)] = True
    return cv2.warpAffine(picture.astype(np.float32), move, SIZE, borderMode=cv2.BORDER_REPLICATE), covered


def _over(scenery: Picture, laid: dict[int, tuple[Picture, Picture]]) -> Picture:
    """Where a frame does not reach, it shows nobody."""
    frames = scenery.astype(np.float32)
    for now, (frame, covered) in laid.items():
        cv2.copyTo(frame, covered.view(np.uint8), frames[now])
    return frames


def _sample(truth: Pixels, frame: Picture, covered: Picture) -> _Sample:
    left, top, width, height = cv2.boundingRect(covered.astype(np.uint8))
    return _Sample(*(picture[top : top + height, left : left + width] for picture in (truth, frame)))


def _look(samples: Sequence[_Sample]) -> tuple[float, Picture]:
    """The blur, and the 3×4 matrix of colours, that make the truth likest to what was drawn."""

    def colours(pictures: Sequence[Picture], blur: float) -> Picture:
        return np.concatenate([_blurred(each, blur)[::2, ::2].reshape(-1, 3) for each in pictures]).astype(np.float64)

    truths, drawings = zip(*samples, strict=True)
    drawn, fits = colours(drawings, _SOFTNESS), []
    for blur in _BLURS:
        truth = colours(truths, float(np.hypot(blur, _SOFTNESS)))
        given, wanted = truth - truth.mean(0), drawn - drawn.mean(0)
        own, shared = given.T @ given, given.T @ wanted
        # Scenery has few hues. Those that it lacks are taken to change as its brightness does.
        prior, gain = 1e-3 * np.trace(own) * np.eye(3) + 1e-9, np.trace(shared) / (np.trace(own) + 1e-9)
        matrix = np.linalg.solve(own + prior, shared + gain * prior)
        tint = np.column_stack([matrix.T, drawn.mean(0) - truth.mean(0) @ matrix])
        fits.append((float(np.square(given @ matrix - wanted).sum()), blur, tint))
    return min(fits, key=lambda fit: fit[0])[1:]
