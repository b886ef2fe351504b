"""The stage of a scenario on a Gymnasium or PettingZoo game: who follows which policy, and what they observe."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

from ...engine_bridge.gym.engine import WHOLE_GAME_TICKS
from ...engine_bridge.records import Rows
from ..arguments import check_callback, code_of, whole_number
from ..moments import OrdinaryPlay
from ..staging.base_stage import BaseStage

if TYPE_CHECKING:
    from ...engine_bridge.gym.session import GymSession

Agent = int | str
"""An agent's name or its `entity_id`."""
Policy = Callable[[Any], Any]


class GymStage(BaseStage):
    """The game is reset with the episode's seed. An agent acts at random until it follows a policy."""

    _policies: tuple[tuple[int, Policy], ...] = ()

    @property
    def agents(self) -> tuple[str, ...]:
        """The agents' names. Methods take an agent by its name or its number."""
        return tuple(self.engine.spec.vocabulary["agent"])

    @property
    def env(self) -> Any:
        """The game itself, to look at. What is changed in it is not recorded, so it would not replay."""
        return self._live.runner.game.env

    @property
    def ended_at(self) -> int | None:
        return self._live.ended_at

    @property
    def over(self) -> bool:
        """Whether the game has ended. `run` then does nothing, and `run_until` rejects the attempt."""
        return self.ended_at is not None

    def observation(self, agent: Agent = 0) -> Any:
        """The agent's latest observation, as the game gave it."""
        return self._live.observations.get(self._player(agent))

    def info(self, agent: Agent = 0) -> Any:
        """The agent's latest info."""
        return self._live.infos.get(self._player(agent), {})

    def random_action(self, agent: Agent = 0) -> Any:
        """A legal action, drawn at random."""
        return self._live.random_action(self._player(agent))

    def follow(self, policy: Policy, *agents: Agent) -> None:
        """From now on these agents, or all, take the action that `policy(observation)` returns."""
        check_callback("A policy", policy, "observation")
        self._policies += tuple((self._player(agent), policy) for agent in agents or self.agents)

    def play(self, ticks: int = WHOLE_GAME_TICKS) -> OrdinaryPlay:
        """Play on until the game ends, for at most `ticks` or as long as the segments last.

        Return this to keep that play, or a random stretch of it if the segments are shorter.
        """
        began = self.tick
        self.run(ticks=max(self._duration(None, ticks), self.kept_ticks))
        # Drawn from beyond both ends, or the first and the last tick would hardly ever be kept.
        start = self.random.randint(began - self.kept_ticks + 1, self.tick)
        return OrdinaryPlay(max(began, min(start, self._last_start)))

    def ordinary_play(self) -> OrdinaryPlay:
        return OrdinaryPlay(self._last_start)

    @property
    def _last_start(self) -> int:
        return max(0, self.tick + self.over - self.kept_ticks)

    def run(self, seconds: float | None = None, *, ticks: int | None = None) -> None:
        """Let this much time pass, or as much of it as the game lasts."""
        before = self.tick
        self.play_on(before + min(self._duration(seconds, ticks), self._ticks_left + 1))
        self._spend(self.tick - before)

    def step(self, actions: Rows) -> None:
        self.require(not self.over, "the game ended first")
        super().step(actions)

    def play_on(self, tick: int) -> None:
        live = self._live
        while live.to_move and live.tick < tick:
            policies = dict(self._policies)
            chosen = {one: policies[one](live.observations.get(one)) for one in live.to_move if one in policies}
            live.step(live.runner.columns.action_rows(chosen))

    def _advance(self, ticks: int, stop_at: Sequence[str] = ()) -> None:
        if ticks:
            self.require(not self.over, "the game ended first")
            self.play_on(self.tick + (1 if stop_at else ticks))

    @property
    def _live(self) -> "GymSession":
        return cast("GymSession", self.session)

    def _player(self, agent: Agent) -> int:
        if isinstance(agent, str):
            return code_of("agent", agent, self.agents)
        return whole_number("The agent", agent, 0, len(self.agents) - 1)
