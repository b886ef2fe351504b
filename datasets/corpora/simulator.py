"""Turns recorded episodes into the simulator corpus's rows, or straight into samples."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError
from ...engine_bridge.iso import state
from ...engine_bridge.iso.interventions import changes_between
from ...engine_bridge.iso.prefix.live import live_rows
from ...engine_bridge.iso.rulebook import Rules
from ...engine_bridge.iso.state import State
from ...engine_bridge.iso.tokens.declaration import describe
from ...engine_bridge.iso.tokens.fields import LABEL, LAYOUT
from ...engine_bridge.iso.tokens.labels import effect_labels, entity_labels
from ...engine_bridge.iso.tokens.samples import Assembler, Steps, next_state, unpack_steps
from ...engine_bridge.records import EpisodeRecord, MapRecord, Rows
from ...engine_bridge.tokens.excerpts import Chunk, Excerpt, Stretch, Take, join_rows, record_of, runs_of, window_starts
from ...engine_bridge.tokens.layout import Arrays, blank_samples, columns_of


def tokenize(takes: Sequence[Take], rules: Rules, history: int, stride: int) -> Chunk:
    """Each tick that any segment covers, once, with the ticks before it that make its history."""
    stretches, is_sample = [], []
    for take in takes:
        sampled = _sampled_ticks(take, stride)
        for start, stop in runs_of(np.convolve(sampled, np.ones(history))[history - 1 :] > 0):
            stretches.append(Stretch(take.episode_id, take.record, start, stop))
            is_sample.append(sampled[start:stop])
    excerpt = Excerpt(stretches)
    tables = _labelled(excerpt, rules, history)
    samples = tables["steps"]["sample"] = np.concatenate(is_sample)
    tables["edits"] = _edits(excerpt, tables, rules)
    short = np.count_nonzero(tables["steps"]["earlier"][samples] < history - 1)
    return Chunk(tables, excerpt.steps, int(samples.sum()), int(short))


def recorded_samples(record: EpisodeRecord, start: int, stop: int, rules: Rules, history: int = 4) -> Arrays:
    """A batch with the sample of each tick from `start` to `stop` of any episode, as a corpus would give it."""
    if not 0 <= start < stop <= record.ticks:
        raise InputError(f"Ticks {start} to {stop} are outside this episode, which has {record.ticks} steps.")
    first = max(start - history + 1, 0)
    tables = _labelled(Excerpt([Stretch(0, record, first, stop)]), rules, history)
    return samples_at(unpack_steps(tables), np.arange(start - first, stop - first), history)


def samples_at(steps: Steps, places: NDArray[np.int64], history: int) -> Arrays:
    batch = blank_samples(LAYOUT, len(places), history)
    Assembler(batch).fill(np.arange(len(places)), steps, places)
    return batch


def _sampled_ticks(take: Take, stride: int) -> NDArray[np.bool_]:
    covered, sampled = np.zeros((2, take.record.ticks), bool)
    for view in take.views:
        covered[view.start_tick : view.start_tick + view.ticks] = True
    for start, stop in runs_of(covered):
        sampled[start + window_starts(stop - start, 1, stride)] = True
    return sampled


def _labelled(excerpt: Excerpt, rules: Rules, history: int) -> dict[str, Arrays]:
    tables = describe(excerpt, rules, history)
    for name, labels in (("entities", entity_labels(excerpt, tables["entities"])), ("effects", effect_labels(excerpt))):
        tables[name] |= {LABEL + label: values for label, values in labels.items()}
    return tables


def _edits(excerpt: Excerpt, tables: dict[str, Arrays], rules: Rules) -> Arrays:
    """What is left to set, after the steps whose labels the record hides.

    The recorded interventions will not do: they overwrite values, so the labels read off them may lead elsewhere.
    """
    entities = tables["entities"]
    is_hidden = (entities["died_at"] == state.NEVER) & ~entities[LABEL + "known"]
    doubtful = np.union1d(excerpt.table("interventions").steps, excerpt.table("entities").steps[is_hidden])
    found, episodes = [state.INTERVENTIONS.empty()], [np.zeros(0, np.int64)]
    if len(doubtful):
        steps = unpack_steps(tables)
        for step in doubtful.tolist():
            found.append(_left_to_set(excerpt.record_at(step), samples_at(steps, np.array([step]), 1), rules))
            episodes.append(np.full(len(found[-1]), excerpt.episode_ids[step]))
    return {"episode_id": np.concatenate(episodes), **columns_of(join_rows(found), state.INTERVENTIONS.fields)}


def _left_to_set(record: EpisodeRecord, batch: Arrays, rules: Rules) -> Rows:
    rebuilt = next_state({name: values[0] for name, values in batch.items()}, rules, record.maps.__getitem__)
    tick = int(rebuilt.world["tick"][0])
    recorded = state.state_from_rows(*(record.at(table.name, tick) for table in state.STATE_TABLES))
    return changes_between(rebuilt, recorded, tick - 1)


class LiveTokenizer:
    """Remembers the last few steps of one world. Its samples equal the corpus's, with the labels left 0."""

    def __init__(self, rules: Rules, history: int = 4) -> None:
        self._rules, self._history = rules, history
        self._steps: deque[dict[str, Rows]] = deque(maxlen=history)
        self._last: tuple[int, MapRecord] | None = None

    def sample(self, state: State, actions: Rows, level: MapRecord) -> Arrays:
        """A batch of one, for this state and the `actions` rows about to be applied to it. Call it once a tick.

        History starts again if the state does not follow the last one on the same map.
        """
        tick = int(state.world["tick"][0])
        if self._last != (tick - 1, level):
            self._steps.clear()
        self._last = (tick, level)
        actions = actions.copy()
        actions["tick"] = tick
        self._steps.append(live_rows(state) | {"actions": actions})
        count = len(self._steps)
        excerpt = Excerpt([Stretch(0, record_of(self._steps, [level]), tick + 1 - count, tick + 1)])
        steps = unpack_steps(describe(excerpt, self._rules, self._history))
        return samples_at(steps, np.array([count - 1]), self._history)
