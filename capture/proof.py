"""Proves that an entry still plays as it did before anything is added to it, whatever may have changed.

Some of its shards are played again, without frames, and must give the digests that were committed.
"""

import bisect
import itertools
import math
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from ..datasets.storage.commits import ShardSummary
from ..engine_bridge.errors import InputError, IsoloomError
from ..scenarios.failures import ScenarioError
from ..scenarios.finding import is_built_in
from .plans.entry_plan import PlannedShard
from .plans.plan import Plan
from .pool import Pool
from .recording import Recorder

FIRST_SHARDS = 8
"""At least so many of an entry's first shards are played again, and as many more as it takes to see each stratum."""
LATER_SHARDS = 24
"""And up to so many of the rest, evenly spaced."""


class Proof:
    def __init__(
        self,
        recorder: Recorder,
        old: Plan,
        held: Mapping[str, ShardSummary],
        damaged: Collection[str],
        wanted: Iterable[PlannedShard],
        is_part: bool,
    ) -> None:
        """`wanted` are the shards about to be played. Each of an array's parts spares itself the later shards."""
        self._recorder, self._old, self._held, self._damaged = recorder, old, held, damaged
        self._can_repeat = recorder.manifest.spec.abilities.deterministic
        starts: defaultdict[str, set[int]] = defaultdict(set)
        for shard in wanted:
            starts[shard.entry].add(shard.first)
        own: defaultdict[str, list[ShardSummary]] = defaultdict(list)
        for summary in sorted(held.values(), key=lambda summary: summary.first):
            own[summary.entry].append(summary)
        # Whatever a new shard takes the place of is played again in full, so no episode is ever rewritten.
        self._rewritten = [one for name in starts for one in own[name] if one.first in starts[name]]
        first = [one for name in starts if own[name] for one in self._sample(name, own[name], is_part)]
        chosen = [*self._rewritten, *first] if self._can_repeat else []
        self.shards = list(dict.fromkeys(map(PlannedShard.of, chosen)))

    def differences(self, pool: Pool, on_progress: Callable[[int], object]) -> dict[str, IsoloomError | None]:
        """The entries that play otherwise now, each with its scenario's error if it no longer plays at all."""
        found: dict[str, IsoloomError | None] = {
            one.entry: None for one in self._rewritten if self._recorder.plan.entry(one.entry).kept is not None
        }
        if not self._can_repeat:
            return found | {one.entry: None for one in self._rewritten if one.name not in self._damaged}
        tasks = (shard for shard in self.shards if shard.entry not in found)
        recorder = self._recorder
        for outcome in pool.run(recorder.digest, tasks, on_progress=on_progress, warm_up=recorder.warm_up_engine):
            if outcome.failure and isinstance(outcome.failure.error, ScenarioError):
                found[outcome.task.entry] = outcome.failure.error
            elif outcome.value != self._held[outcome.task.name].digest:
                found.setdefault(outcome.task.entry, None)
        return found

    def require_closable(self, differences: Mapping[str, IsoloomError | None], may_close: bool) -> None:
        """Refuse, unless the cause is on our side, so that the user has nothing to put right."""
        where, plan = self._recorder.store.uri, self._recorder.plan
        for name, error in sorted(differences.items()):
            entry = plan.entry(name)
            is_ours = is_built_in(plan.sources[name]) or (
                error is None and (not self._can_repeat or self._old.entry(name).isoloom != entry.isoloom)
            )
            damaged = sorted(shard for shard in self._damaged if self._held[shard].entry == name)
            anew = shlex.join(["--replace", entry.asked_name])
            if damaged:
                raise IsoloomError(
                    f"Shard {damaged[0]} of {where} is damaged, and {name} no longer plays as it did, so it cannot be "
                    "recorded again. If only its frames are lost, `isoloom verify --repair` draws them. Otherwise "
                    f"restore it from a backup, remove it with `isoloom verify --discard`, or record all anew: {anew}."
                )
            if not (is_ours and may_close):
                raise InputError(
                    f"The entry {name} no longer plays as it did when {where} was recorded, so nothing was changed. "
                    + (f"It now fails:\n{error}\n" if error else _likely_causes(is_ours))
                    + "You can:\n  - undo that change\n"
                    f"  - add {anew} to record it anew; the old rows go once the new ones are all there\n"
                    "  - keep its quota as it was, and add an entry with another `name`"
                )

    def _sample(self, name: str, shards: list[ShardSummary], is_part: bool) -> list[ShardSummary]:
        entry = self._recorder.plan.entry(name)
        if is_built_in(self._recorder.plan.sources[name]) and self._old.entry(name).isoloom == entry.isoloom:
            return shards[:1]  # All its code is the same, so only a library could differ.
        held = list(itertools.accumulate(shard.segments for shard in shards))
        count = max(FIRST_SHARDS, bisect.bisect_left(held, entry.segments_to_fill_strata()) + 1)
        later = [] if is_part else shards[count:]
        return shards[:count] + later[:: math.ceil(len(later) / LATER_SHARDS) or 1]


def _likely_causes(is_ours: bool) -> str:
    if is_ours:
        return "Another version of isoloom recorded it; without --shard, a new entry takes over from it.\n"
    return (
        "Its own files are the same, so the cause is something that they import or read, or chance that does not come "
        "from `stage.random`.\n"
    )
