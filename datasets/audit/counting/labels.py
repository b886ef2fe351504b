"""Counts each label's values, and how often a value repeats the one before."""

import numpy as np

from ..games.declared import DeclaredGame
from ..games.labelling import Label
from ..partials import Partial
from ..unit_rows import NO_ROW, UnitRows

FIRST, SAME, CHANGED = SEQUELS = ("first", "same", "changed")


def count_labels(unit: UnitRows, game: DeclaredGame, partial: Partial) -> None:
    for label in game.labels():
        _count_label(unit, label, partial)
    partial.tallies["skill_traces"].update({(table, skill): n for table, skill, n in game.skill_traces(unit) if n})
    partial.tallies["uncast"].update((row["scenario"], row["stratum"], skill) for row, skill in game.uncast(unit))


def _count_label(unit: UnitRows, label: Label, partial: Partial) -> None:
    codes, previous, episode, seen = label.read(unit)
    if not len(codes):
        return
    splits, split_of = unit.splits
    codes = codes.astype(np.int64)
    lowest = int(codes.min())
    sequel = (1 + (codes != codes[previous])) * (previous != NO_ROW)
    shape = (len(splits), 2, len(SEQUELS), int(codes.max()) - lowest + 1)
    cells = ((split_of[episode] * 2 + seen) * len(SEQUELS) + sequel) * shape[-1] + codes - lowest
    counts = np.bincount(cells, minlength=int(np.prod(shape))).reshape(shape)

    values, sequels = counts.sum(axis=2), counts.sum(axis=(0, 3))
    for split, on_screen, code in np.argwhere(values).tolist():
        value = label.names[code + lowest] if label.names else code + lowest
        key = (label.key, splits[split], bool(on_screen), value)
        partial.tallies["labels"][key] += int(values[split, on_screen, code])
    for on_screen, kind in np.argwhere(sequels).tolist():
        partial.tallies["sequels"][label.key, bool(on_screen), SEQUELS[kind]] += int(sequels[on_screen, kind])
    # Drift is judged against chance, and a few long episodes are a smaller sample than many short ones.
    sizes = np.bincount(episode[seen], minlength=len(unit.episodes))
    for row, size in zip(unit.episodes, sizes.tolist(), strict=True):
        partial.tallies["squared_sizes"][label.key, row["split"]] += size * size
