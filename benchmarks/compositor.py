"""How fast 640×480 frames are drawn from state on one core, beside copying a frame's bytes."""

import argparse
import json
import time
from collections.abc import Sequence

import numpy as np

from isoloom.engine_bridge.iso.engine import IsoEngine
from isoloom.engine_bridge.iso.looks import ENVIRONMENTS
from isoloom.engine_bridge.iso.rulebook import HERO_CLASSES
from isoloom.engine_bridge.protocol import Camera, EngineOptions, EpisodeSetup
from isoloom.engine_bridge.records import EpisodeRecord

MATCH_TICKS, SEGMENT_TICKS = 640, 32


def play(engine: IsoEngine, seed: int) -> EpisodeRecord:
    session = engine.begin(EpisodeSetup(seed))
    session.load_map(engine.pool_map("train", ENVIRONMENTS[seed % len(ENVIRONMENTS)], seed))
    session.start_match([HERO_CLASSES[(seed + seat) % len(HERO_CLASSES)] for seat in range(4)], ["aggressive"] * 4)
    session.run(MATCH_TICKS)
    return session.record()


def drawing_rate(camera: Camera, records: Sequence[EpisodeRecord], length: int) -> float:
    """Each film is of another map than the last, so that little of its scenery is already painted."""
    started = time.process_time()
    films = (
        camera.film(record, 0, range(start, start + length))
        for start in range(0, MATCH_TICKS, length)
        for record in records
    )
    return sum(1 for film in films for _ in film) / (time.process_time() - started)


def copying_rate(count: int) -> float:
    source, target = np.ones((2, 480, 640, 3), np.uint8)
    started = time.process_time()
    for _ in range(count):
        target[:] = source
    return count / (time.process_time() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="three matches instead of thirty")
    engine = IsoEngine(EngineOptions())
    records = [play(engine, seed) for seed in range(3 if parser.parse_args().quick else 30)]
    camera = engine.camera(engine.make_art(), (640, 480))
    next(camera.film(records[-1], 0, [0]))
    segments, copies = drawing_rate(camera, records, SEGMENT_TICKS), copying_rate(len(records) * MATCH_TICKS)
    result = {
        "frames": len(records) * MATCH_TICKS,
        "frames_per_second_in_32_frame_films": round(segments),
        "frames_per_second_in_whole_matches": round(drawing_rate(camera, records, MATCH_TICKS)),
        "frame_copies_per_second": round(copies),
        "drawing_to_copying": round(segments / copies, 3),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
