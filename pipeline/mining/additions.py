"""Decides what a mined recipe adds to the train split: searches for situations, more of strata, and branches."""

import contextlib
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...capture import searching
from ...capture.branching import NoBranchesError, other_futures
from ...capture.plans.entry_plan import FIRST_EXTRA, EntryPlan, Place
from ...capture.plans.for_audit import audit_plan
from ...capture.plans.plan import Plan
from ...capture.recipe import Extra, Origin
from ...datasets.audit.situation_top_up import Search
from ...datasets.audit.sources import choose_source, free_name, open_entries
from ...datasets.reader import Dataset
from ...datasets.reading.episode import Episode, Segment
from ...datasets.situations.query import NOT_SEARCHED, Query, Situation
from ...datasets.situations.recipe_field import RecipeQuery
from ...engine_bridge.errors import IsoloomError
from ...scenarios.episodes import PlayedEpisode
from .excess import Finding
from .scores import Scores

BRANCH_SHARE = 0.1
"""Of the ticks, if anything is named."""
FUTURES = 3
"""Of each episode that is branched."""
_MOST_PROBED, _PROBED_TICKS = 8, 30_000


@dataclass
class Additions:
    dataset: Dataset
    plan: Plan
    scores: Scores
    searches: list[Search] = field(default_factory=list)
    extras: list[tuple[str, Extra]] = field(default_factory=list)
    """Each with the name of its entry in the recipe."""

    def for_findings(self, findings: Sequence[Finding], ticks: float) -> list[int]:
        """The segments that each gets. By its whole excess, a mild and common one would crowd out all the rare ones."""
        weights = [each.excess * math.sqrt(len(each.rows)) for each in findings]
        shares = (ticks * weight / sum(weights) for weight in weights)
        return [
            self._search(each, share) or self._strata(each, share) for each, share in zip(findings, shares, strict=True)
        ]

    def branches(self, worst: Sequence[Segment], ticks: float) -> int:
        """Of one segment of each episode, for as long as the ticks last. A branch stays in its episode's split."""
        abilities, before = self.dataset.spec.abilities, len(self.extras)
        done = {item.branch_of.seed for entry in self.plan.entries for item in entry.extra if item.branch_of}
        for segment in worst if abilities.restore and abilities.deterministic else ():
            episode = segment.episode
            if FUTURES * segment.ticks > ticks or (place := self._place(episode)) is None:
                continue
            if place.seed in done or (segment.split, place.split) != ("train", "train"):
                continue
            entry = self.plan.entry(segment.entry)
            scenario = self.plan.scenario(entry)
            origin = Origin(seed=place.seed, player=segment.player, start_tick=segment.start_tick)
            count, cuts = FUTURES * scenario.group_size, [each.cut for each in episode.segments()]
            played = PlayedEpisode(**episode.identity(), record=episode.record(), segments=cuts)
            with contextlib.suppress(NoBranchesError):  # As when the player is dead.
                other_futures(
                    self.dataset.engine(), scenario, self.plan.request(entry, episode.index), played, origin, count
                )
                item = Extra(stratum=episode.stratum, split="train", segments=count, branch_of=origin)
                self.extras.append((entry.asked_name, item))
                done.add(place.seed)
                ticks -= FUTURES * segment.ticks
        return sum(item.segments for _, item in self.extras[before:])

    def _place(self, episode: Episode) -> Place | None:
        """None unless the plan plays this very episode. A merge also holds those of other plans."""
        entry = next((each for each in self.plan.entries if each.name == episode.entry), None)
        is_of_seed = episode.shard.engine_options.seed == self.plan.recipe.seed
        if entry and entry.kept is None and is_of_seed and episode.parent_id is None:
            with contextlib.suppress(IndexError):
                place = entry.place(episode.index)
                # A find has the seed of the play that showed it.
                return place if place.seed == episode.seed or (entry.where and not place.branch_of) else None
        return None

    def _search(self, finding: Finding, ticks: float) -> int:
        """0 unless a search is sure to find it."""
        situation, scores, plan = finding.candidate.situation, self.scores, audit_plan(self.dataset)
        if not (situation and plan and open_entries(plan)):
            return 0
        shown = scores.segments[finding.candidate.segments]
        played = set(shown[shown["episode_id"] == shown["family"]][["cell", "episode_id"]].tolist())
        seen = Counter((scores.cells[cell].entry, scores.cells[cell].stratum) for cell, _ in played)
        source = choose_source(plan, seen)
        if not source.is_sure or Query(situation, self.dataset.spec).columns.keys() & NOT_SEARCHED:
            return 0
        entry = self.plan.entry(source.entry.name)
        unseen = [stratum for stratum in source.entry.strata if (entry.name, stratum) not in seen]
        # An engine that cannot draw from state is usually another process, and too slow for this.
        if len(unseen) <= _MOST_PROBED and not entry.where and self.dataset.spec.abilities.draw_from_state:
            seen.update((entry.name, stratum) for stratum in unseen if self._can_show(entry, stratum, situation))
            source = choose_source(plan, seen)
        segments = max(round(ticks / entry.segment_ticks), 1) * self.plan.scenario(entry).group_size
        taken = [*plan.names, *(search.entry for search in self.searches)]
        name = free_name("_".join(["mined", *re.findall(r"\w+", finding.candidate.name.lower())])[:90], taken)
        keys = source.keys | {"where": {"sql": situation.sql}}
        self.searches.append(Search(finding.candidate.name, name, keys, 0, {"train": segments}, is_sure=True))
        return segments

    def _can_show(self, entry: EntryPlan, stratum: str, situation: Situation) -> bool:
        """A rare situation is missing from most strata by chance, but a search fails in one that never holds it."""
        one, where = Extra(stratum=stratum, split="train", segments=1), RecipeQuery(sql=situation.sql, file=None)
        probe = entry.changed(where=where, search_ticks=_PROBED_TICKS, forks=0, extra=[one])
        with contextlib.suppress(IsoloomError):
            (found,) = searching.Search(self.dataset.engine(), self.plan, probe).episodes([FIRST_EXTRA])
            return found.episodes[0].split == "train"  # A held-out environment's go to test.
        return False

    def _strata(self, finding: Finding, ticks: float) -> int:
        """Equally to the strata that it was seen in; to the worst of them, if the ticks do not go round."""
        scores, asked = self.scores, self.plan.asked()
        numbers = scores.segments["cell"][scores.segment[finding.rows]]
        means = np.bincount(numbers, scores.values[finding.rows]) / np.bincount(numbers).clip(1)
        worst = (scores.cells[number] for number in sorted(set(numbers.tolist()), key=lambda number: -means[number]))
        names = {entry.name: entry.asked_name for entry in self.plan.entries}
        cells = [(asked.entry(names[cell.entry]), cell.stratum) for cell in worst if cell.entry in names]
        cells = [(entry, stratum) for entry, stratum in cells if stratum in entry.strata]
        cells = [cell for cell in cells if not cell[0].where] or cells
        cells = cells[: max(int(ticks / max((entry.segment_ticks for entry, _ in cells), default=1)), 1)]
        total = 0
        for entry, stratum in cells:
            scenario = asked.scenario(entry)
            views = scenario.group_size if entry.where else scenario.views  # They show the same ticks.
            segments = max(round(ticks / len(cells) / entry.segment_ticks), 1) * views
            self.extras.append((entry.name, Extra(stratum=stratum, split="train", segments=segments)))
            total += segments
        return total
