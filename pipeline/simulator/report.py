"""`eval simulator`: the scores that follow from the declaration, then whatever was made for that engine."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...datasets.reader import Dataset, open_dataset
from ...engine_bridge.errors import InputError
from ..console import table_text
from ..held_out import require_test_segments
from ..report_page import report_folder, write_evaluation
from .data import Samples
from .network import RawNetwork
from .scores import score_targets, target_section, target_table
from .stored import NAME, StoredSimulator, load_simulator, made_for


@dataclass(frozen=True)
class Effort:
    samples: int
    runs: int
    seconds: int
    branches: int
    clips: int


def evaluate_simulator(
    data: str, models: Path, out: Path | None, device: str, effort: Effort
) -> tuple[dict[str, Any], str]:
    """The report's figures, and the chief ones as text."""
    dataset, stored = open_dataset(data), load_simulator(models, device)
    require_test_segments(dataset)
    samples = Samples(dataset, stored.settings, "test")
    stored.card.require_vocabulary(samples.vocabulary)
    folder, network = report_folder(models, NAME, out), stored.network

    figures = score_targets(network, samples, effort.samples) if isinstance(network, RawNetwork) else {}
    sections, texts = [], []
    if figures:
        header, rows, _ = target_table(figures["targets"])
        sections.append(target_section(figures["targets"]))
        texts.append(table_text([["-" if cell is None else cell for cell in row] for row in rows], header))
    if own := made_for(dataset.spec.name, "evaluation.report"):
        own_figures, own_sections, own_text = own.measure(stored, models, samples, effort)
        figures, sections, texts = figures | own_figures, sections + own_sections, [*texts, own_text]
    if not figures:
        raise InputError(f"The simulator in {models} predicts nothing that the engine's tokens still declare.")
    report = write_evaluation(folder, "The learned simulator", _facts(dataset, stored, figures), figures, sections)
    return report, "\n".join([*texts, f"Report: {report['page']}"])


def _facts(dataset: Dataset, stored: StoredSimulator, figures: dict[str, Any]) -> dict[str, object]:
    progress = stored.card.progress
    return {
        "dataset": dataset.store.uri,
        "dataset_fingerprint": dataset.fingerprint[:16],
        "trained_on": stored.card.fingerprint[:16],
        "test_ticks": figures["samples"],
        "parameters": sum(weight.numel() for weight in stored.network.parameters()),
        "training_steps": progress["step"],
        "training_minutes": progress["seconds"] / 60,
        "training_cpu_minutes": progress["cpu_seconds"] / 60,
    }
