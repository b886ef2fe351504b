"""`--dry-run` on the full agora2 recipe, and its estimates against what a scaled run then writes.

python benchmarks/dry_run.py [--scale 0.0003]
"""

import argparse
import json
import tempfile
from pathlib import Path

from harness.watched_runs import warm_up, watch

FOLDERS = {"frames": "frames", "simulator": "corpora/simulator", "renderer": "corpora/renderer"}


def sizes(folder: Path) -> list[int]:
    return [path.stat().st_size for path in folder.rglob("*") if path.is_file()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=0.0003)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        data = Path(name, "data")
        warm_up(Path(name))
        full = watch("run", "agora2", "--out", data, "--dry-run")
        scaled = ("run", "agora2", "--out", data, "--scale", options.scale)
        estimate = watch(*scaled, "--dry-run").result
        watch(*scaled)
        written = {part: sum(sizes(data / folder)) for part, folder in FOLDERS.items()}
        written["report"] = sum(sum(sizes(data / folder)) for folder in ("audit", "preview", "_meta/thumbnails"))
        all_files = sizes(data)
    estimated = {part: estimate["parts"][part]["bytes"] for part in written}
    written |= {"total": sum(all_files), "without_frames": sum(all_files) - written["frames"]}
    estimated |= {"total": estimate["bytes"], "without_frames": estimate["frame_modes"]["on-demand"]["bytes"]}
    figures = {
        "full": {"seconds": round(full.seconds, 1), "peak_mb": full.peak_mb("all")}
        | {key: full.result[key] for key in ("segments", "shards", "core_hours", "files", "bytes", "frame_modes")},
        "scaled": {
            "segments": estimate["segments"],
            "written_bytes": written,
            "estimated_over_written": {part: round(estimated[part] / size, 3) for part, size in written.items()},
            "files_estimated_over_written": round(estimate["files"] / len(all_files), 3),
        },
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
