"""The learned world behind the engine protocol. Drawing and reading its recordings load no model, and need no torch."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.engine import IsoEngine
from ...engine_bridge.iso.learned_session import Creatures, Dynamics, LearnedSession
from ...engine_bridge.iso.session import IsoSession
from ...engine_bridge.iso.state import State
from ...engine_bridge.iso.transition import FindMap
from ...engine_bridge.learned import identify, rules_to_play
from ...engine_bridge.protocol import EngineOptions
from ...engine_bridge.records import EpisodeRecord

if TYPE_CHECKING:
    from ..policies.network import Policy
    from ..simulator.network import Network
    from .live_tokens import LiveTokens


def learned_engine(
    models: str | Path, parts: Iterable[str] = (), options: EngineOptions | None = None
) -> "LearnedEngine":
    """The game with these parts (`simulator`, `policies`) played by the models in a folder; by default, all there.

    Unless `options` changes the game's own rows, it plays by those that the models learned.
    """
    learned = identify(models, dict.fromkeys([parts] if isinstance(parts, str) else parts, ""))
    options = options or EngineOptions()
    rules = rules_to_play(options.rules, models, learned)
    return LearnedEngine(replace(options, rules=rules, learned=learned, models=str(models)))


class LearnedEngine(IsoEngine):
    def __init__(self, options: EngineOptions) -> None:
        super().__init__(options)
        self.options = options

    def sample(self) -> EpisodeRecord:
        return IsoEngine(self.options).sample()

    def _open_session(
        self, state: State, find_map: FindMap, seed: int, past: EpisodeRecord | None = None
    ) -> IsoSession:
        session = state, self.rules, find_map, seed, past, self.spec.vocabulary
        return LearnedSession(self._dynamics(past), self._creatures(seed), *session)

    def _dynamics(self, past: EpisodeRecord | None) -> Dynamics | None:
        if "simulator" not in self.options.learned:
            return None
        from .dynamics import LearnedDynamics

        return LearnedDynamics(self._simulator, self._live_tokens, self.rules, past)

    def _creatures(self, seed: int) -> Creatures | None:
        if "policies" not in self.options.learned:
            return None
        from ..policies.iso.driver import PolicyDriver

        return PolicyDriver(self._policies, self.rules, seed)

    @cached_property
    def _models(self) -> str:
        identify(self.options.models, self.options.learned)
        return str(self.options.models)

    @cached_property
    def _simulator(self) -> "Network":
        from ..simulator.stored import NAME, load_simulator
        from ..training.checkpoints import read_card
        from ..training.machine import one_thread

        if (engine := read_card(self._models, NAME).details.get("engine", self.spec.name)) != self.spec.name:
            raise InputError(
                f"The simulator in {self._models} learned the engine {engine}, so it cannot play this game."
            )
        with one_thread():
            return load_simulator(self._models, vocabulary=self.spec.vocabulary).network

    @cached_property
    def _live_tokens(self) -> "LiveTokens":
        from .live_tokens import LiveTokens

        return LiveTokens(self, self._simulator.shape.history)

    @cached_property
    def _policies(self) -> dict[str, "Policy"]:
        from ..policies.iso.driver import load_policies
        from ..training.machine import one_thread

        with one_thread():
            return load_policies(self._models, self.spec.vocabulary)
