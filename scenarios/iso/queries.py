"""Questions about a record that only the isometric game can answer."""

from types import SimpleNamespace

from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.engine import IsoEngine
from ...engine_bridge.iso.rulebook import SKILLS
from ...engine_bridge.records import NOBODY, Rows
from ..moments import Entity, Event, entity_id
from ..staging.timeline import Timeline
from .spots import Spot


class IsoTimeline(Timeline):
    engine: IsoEngine

    def projectiles(self, tick: int | None = None, *, owner: Entity | None = None) -> list[SimpleNamespace]:
        """The shots in flight at a tick, by default the latest, each with the `effects` table's columns."""
        rows = self.record.at("effects", self._past(tick))
        rows = rows[(self.engine.rules.skills["speed"][rows["kind"]] > 0) & (rows["fade"] == 0)]
        return self._states("effects", rows if owner is None else rows[rows["owner_id"] == entity_id(owner)])

    def _states(self, table: str, rows: Rows) -> list[SimpleNamespace]:
        """With a `position`, so that each can stand wherever a place is wanted."""
        states = super()._states(table, rows)
        for state in states:
            state.position = Spot(state.x, state.y, state.facing)
        return states

    def cause_of(self, event: Event) -> int:
        """The tick of the press that led to a hit, miss, heal, stopped shot or death; for any other event, its own."""
        if not isinstance(event, Event):
            raise InputError(f"Expected one event, such as stage.events('hit')[0], not {type(event).__name__}.")
        if event.kind == "death":
            blows = self.rows("events", since=event.tick, kind="hit", target_id=event.target_id, tick=event.tick)
            effect = int(blows["effect_id"][-1]) if len(blows) else NOBODY
        else:
            effect = event.effect_id
        if not len(rows := self.rows("effects", since=0, effect_id=effect)):
            return int(event.tick)
        released, skill = int(rows["tick"][0]), SKILLS[rows["kind"][0]]
        presses = self.rows("events", since=0, kind="cast", source_id=rows["owner_id"][0], skill=skill)["tick"]
        return int(presses[presses < released].max(initial=0))
