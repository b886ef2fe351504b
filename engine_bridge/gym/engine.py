"""A Gymnasium game, a PettingZoo game or a ViZDoom config as an engine.

One that is built from a dataset's spec imports no game until it plays, so the dataset can be read without it.
"""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..annotations import Annotations, Key
from ..audit_profile import AuditProfile, Label, action_label, event_label
from ..credits import Credit
from ..errors import InputError, IsoloomError
from ..extras import require_extra
from ..protocol import Camera, EngineOptions, EngineSpec, EpisodeSetup, Session, Size
from ..records import EpisodeRecord, MapRecord, Rows
from ..seeds import stable_id
from .names import VIZDOOM, arguments_of, split_name

if TYPE_CHECKING:
    from .probe import Probed
    from .session import GymSession, Runner

WHOLE_GAME_TICKS = 1024
"""The usual length of a segment. It holds most games from their start to their end."""
_SHORTEST_SIDE, _LONGEST_SIDE = 16, 2048
_probed: dict[str, "Probed"] = {}


class GymProfile(AuditProfile):
    def __init__(self, spec: EngineSpec, options: EngineOptions, resolution: Size) -> None:
        super().__init__(spec, options, resolution)
        # A small change of an observed number need not show.
        self.motion = [name for name in self.animation if name == "picture"]
        self.animation = self.motion or [name for name in self.animation if name.startswith("obs")]
        # `world` holds the seed, which differs even where nothing that happens does.
        self.content_tables.remove("world")

    def labels(self) -> list[Label]:
        discrete = (name for name in self.inputs if self.spec.table("actions").dtype[name] in ("i1", "u1", "i2"))
        kinds = tuple(self.spec.vocabulary["event"])
        return [*(action_label(self.spec, name) for name in discrete), event_label(self.spec, unusual=kinds)]


class GymEngine:
    audit_profile = GymProfile

    def __init__(
        self, name: str, options: EngineOptions, recorded: EngineSpec | None = None, may_play: bool = True
    ) -> None:
        self._name, self._options, self._recorded, self._may_play = name, options, recorded, may_play
        arguments_of(options)
        if options.holdout_environment:
            raise InputError(f"The engine {name} has no environments to hold out. Leave out holdout_environment.")

    @property
    def spec(self) -> EngineSpec:
        return self._recorded or self._probed.spec

    @property
    def recipe_defaults(self) -> dict[str, Any]:
        resolution = [min(max(side, _SHORTEST_SIDE), _LONGEST_SIDE) for side in self._probed.size]
        return {"resolution": resolution, "segment_ticks": WHOLE_GAME_TICKS}

    @cached_property
    def annotations(self) -> Annotations:
        words, keys = self.spec.vocabulary, {}
        for name in words.get("key", ()):
            column, _, value = name.partition("=")
            keys[words["action"][int(value)] if "action" in words else name] = Key(
                column, range(int(value), int(value) + 1)
            )
        is_rendered = all(column.name != "picture" for column in self.spec.table("entities").fields)
        return Annotations(keys=keys, has_camera=False, shared_view=is_rendered)

    def begin(self, setup: EpisodeSetup) -> "GymSession":
        runner, seed = self._runner, stable_id("game", setup.seed) % 2**31
        from .session import GymSession

        return GymSession(runner, seed, keeps_all=not self.spec.abilities.deterministic)

    def restore(self, record: EpisodeRecord, tick: int) -> Session:
        raise InputError(f"The engine {self._name} cannot go back to a recorded tick.")

    def sample(self) -> EpisodeRecord:
        session = self.begin(EpisodeSetup(0))
        session.step(self.spec.table("actions").empty())
        return session.record()

    def map_pool(self) -> Iterator[MapRecord]:
        return iter(())

    def visible(self, record: EpisodeRecord, player: int, rows: Rows) -> NDArray[np.bool_]:
        return np.ones(len(rows), np.bool_)

    def make_art(self) -> bytes:
        return b""

    def credits(self) -> Sequence[Credit]:
        from ..vizdoom.assets import CREDITS

        return CREDITS if split_name(self._name)[0] == VIZDOOM else ()

    def camera(self, art: bytes, size: Size) -> Camera:
        self._require_playing()
        from .session import GymCamera

        return GymCamera(self._start, size)

    def warm_up(self) -> None:
        _ = self._runner

    @cached_property
    def _probed(self) -> "Probed":
        """Once in a process, since planning builds many engines."""
        self._require_playing()
        from .probe import probe

        options = self._options
        key = json.dumps([self._name, options.rules, options.imported and options.imported.digest], sort_keys=True)
        if key not in _probed:
            _probed[key] = probe(self._name, options)
        return _probed[key]

    @cached_property
    def _runner(self) -> "Runner":
        return self._start()

    def _start(self) -> "Runner":
        self._require_playing()
        from .libraries import open_game
        from .session import Runner

        runner = Runner(open_game(self._name, self._options))
        if [table.dtype for table in runner.columns.tables] != [table.dtype for table in self.spec.tables]:
            raise IsoloomError(
                f"The game of {self._name} has other spaces here than the dataset. Install the version that began it."
            )
        return runner

    def _require_playing(self) -> None:
        if not self._may_play:
            raise InputError(
                f"A dataset's engine only reads, since playing {self._name} runs its code. If you trust that, build "
                "one with `load_engine`."
            )
        require_extra(VIZDOOM if split_name(self._name)[0] == VIZDOOM else "agents", f"Playing the engine {self._name}")
