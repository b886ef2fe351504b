"""`eval simulator`: the scores that follow from the declaration, then whatever was made for that engine.

A `raw` network is scored one step ahead on any engine, target by target, beside guesses that need no learning.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...datasets.corpora.batches import TokenRows
from ...datasets.reader import Dataset, open_dataset
from ...engine_bridge.errors import InputError
from ...engine_bridge.tokens.declaration import LABEL, Target, TokenTable
from ...engine_bridge.tokens.layout import Arrays
from ..formatting import table_text
from ..held_out import require_test_segments
from ..report_page import Section, Table, marked, percent, report_folder, write_evaluation
from .data import Samples
from .heads import decide
from .network import RawNetwork
from .schema import require_same_labels
from .stored import NAME, StoredSimulator, load_simulator, made_for

MODEL = "model"
POSITION = "position"
_Errors: TypeAlias = tuple[str, str, NDArray[np.bool_], Arrays]
"""What is scored, its measure, the tokens that count, and for each guesser every token's error."""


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
    dataset, settings = open_dataset(data), load_simulator(models).settings
    require_test_segments(dataset)
    samples = Samples(dataset, settings, "test")
    stored = load_simulator(models, device, samples.vocabulary)
    folder, network = report_folder(models, NAME, out), stored.network

    figures = {}
    if isinstance(network, RawNetwork):
        require_same_labels(network.schema, samples.corpus)
        figures = score_targets(network, samples, effort.samples)
    sections, texts = [], []
    if figures:
        header, rows, _ = target_table(figures["targets"])
        sections.append(target_section(figures["targets"]))
        texts.append(table_text([["-" if cell is None else cell for cell in row] for row in rows], header))
    if own := made_for(dataset.spec.name, "report"):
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


def score_targets(network: RawNetwork, samples: Samples, most: int) -> dict[str, Any]:
    """Of the targets that are columns of the next state. An engine that makes its own labels scores those itself."""
    declared = {table.name: table for table in samples.corpus.tokenizer.tokens.tables}
    targets = {}
    for table in (each for each in network.schema if each.name in declared):
        labels = declared[table.name].labels
        own = [each.name for each in labels.fields] if labels else []
        targets[table.name] = [head.target for head in table.heads if head.target.name not in own]
    if not any(targets.values()):
        return {}
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    ticks = 0
    for batch in samples.for_scoring(most):
        ticks, decided = ticks + len(batch.steps), decide(network, batch)
        for name, wanted in targets.items():
            for what, measure, counts, errors in _errors(declared[name], wanted, batch.tables[name], decided[name]):
                sums = {guesser: values[counts].sum().item() for guesser, values in errors.items()}
                totals[f"{name}.{what}", measure].update(sums, count=int(counts.sum()))
    return {"samples": ticks, "targets": {name: _summary(measure, sums) for (name, measure), sums in totals.items()}}


def is_worse(score: Mapping[str, Any]) -> bool:
    """Than the best baseline, even one that makes no errors."""
    if not score["count"]:
        return False
    return bool(score["accuracy"] < score["baseline"] if "accuracy" in score else score["error"] > score["baseline"])


def target_table(targets: Mapping[str, Any]) -> Table:
    def text(score: Mapping[str, Any], value: float | None) -> str | None:
        return percent(value) if "accuracy" in score else None if value is None else f"{value:.4f}"

    rows = [
        (
            *(name, "accuracy" if "accuracy" in one else "mean error", one["count"]),
            marked(text(one, one.get("accuracy", one.get("error"))), is_worse(one)),
            text(one, one["baseline"]),
            one["best_baseline"].replace("_", " "),
        )
        for name, one in targets.items()
    ]
    return Table(("Target", "Measure", "Cases", "Model", "Best baseline", "Which"), rows)


def target_section(targets: Mapping[str, Any]) -> Section:
    text = "One step ahead, on the test split. Errors are in each target's declared unit; a position's is a distance."
    return Section("Declared targets", text, [target_table(targets)])


def _errors(table: TokenTable, targets: list[Target], tokens: TokenRows, decided: Arrays) -> Iterator[_Errors]:
    misses, known = {}, {}
    for target in (each for each in targets if tokens.has(LABEL + each.name)):
        name, truth = target.name, tokens.now[LABEL + target.name].astype(float)
        now = tokens.now[name].astype(float)
        last = (now - tokens.past[name][:, -1]) * tokens.existed[:, -1] if tokens.past.shape[1] else 0 * now
        start = 0 * now if target.change else now
        guesses = {MODEL: decided[name], "no_change": start}
        if target.kind != "class":
            guesses["constant_velocity"] = start + last
        if table.velocity and name in table.position:
            guesses["recorded_velocity"] = start + tokens.column(table.velocity[table.position.index(name)])
        misses[name] = {who: guess - truth for who, guess in guesses.items()}
        if turn := target.period:
            misses[name] = {who: (miss + turn / 2) % turn - turn / 2 for who, miss in misses[name].items()}
        known[name] = tokens.now[LABEL + target.known] > 0
        if target.kind == "real":
            yield name, "error", known[name], {who: abs(miss) / target.unit for who, miss in misses[name].items()}
        else:
            yield name, "accuracy", known[name], {who: miss != 0 for who, miss in misses[name].items()}
    x, y = table.position
    if x in misses and y in misses:
        distances = {
            who: np.hypot(misses[x][who], misses[y][who]) / table.unit for who in misses[x] if who in misses[y]
        }
        yield POSITION, "error", known[x] & known[y], distances


def _summary(measure: str, sums: Counter[str]) -> dict[str, Any]:
    """Figures are None where there was nothing to score."""
    count = sums.pop("count")
    means = {
        who: (total / count if measure == "error" else 1 - total / count) if count else None
        for who, total in sums.items()
    }
    best = min((who for who in sums if who != MODEL), key=sums.__getitem__)
    return {
        "count": count,
        measure: means.pop(MODEL),
        "baseline": means[best],
        "best_baseline": best,
        "baselines": means,
        "errors_against_baseline": sums[MODEL] / sums[best] if sums[best] else None,
    }
