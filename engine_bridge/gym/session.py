"""One episode of a game: recorded as it is stepped, and filmed from the frames it kept or by playing it again."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xxhash
from gymnasium import spaces

from ..errors import InputError, IsoloomError
from ..protocol import Frame, Pixels, Size
from ..records import NOBODY, EpisodeRecord, GrowingTable, Rows
from .columns import EVENT_KINDS, OBSERVATIONS, PICTURE, TEXTS, Block, Columns
from .game import Game, Step

_KEPT_BYTES = 256 << 20
"""Of a game that can be played again, no more frames are kept than this."""
_REWARD, _PENALTY, _TERMINATED, _TRUNCATED = range(len(EVENT_KINDS))


class Runner:
    """A running game, with its tables. It plays one episode at a time."""

    def __init__(self, game: Game) -> None:
        self.game, self.columns = game, Columns(game)
        self.holder: object = None
        self.spare_frames: list[list[Pixels]] = []
        """Those of its latest episode, if that can be played again. A search holds many episodes at once."""


@dataclass(frozen=True, eq=False)
class FilmedRecord(EpisodeRecord):
    frames: Sequence[Sequence[Pixels]] = ()
    """By tick and player, for as many of its first ticks as were kept."""


class GymSession:
    """After the game's end, a step only repeats the last state.

    Observed pictures cost nothing to keep. A game is asked to draw only with `keeps_all`, for one that cannot be
    played again.
    """

    def __init__(self, runner: Runner, seed: int, keeps_all: bool) -> None:
        self.runner, self._columns, self._seed, self._keeps_all = runner, runner.columns, seed, keeps_all
        self._players = {agent: player for player, agent in enumerate(self._columns.agents)}
        self._tables = {table.name: GrowingTable(table) for table in self._columns.tables}
        self.state = np.zeros(len(self._players), self._columns.entities.by_part)
        self.state["entity_id"] = self.state["agent"] = range(len(self._players))
        self._texts: dict[tuple[int, str], str] = {}
        self._frames: list[list[Pixels]] = []
        self._room = _KEPT_BYTES if self._columns.observes_pictures else 0
        self._record: EpisodeRecord | None = None
        self._out: set[int] = set()
        self.tick = 0
        self.ended_at: int | None = None
        self.observations: dict[int, Any] = {}
        self.infos: dict[int, Any] = {}
        runner.holder = self._token = object()
        runner.spare_frames.clear()
        runner.spare_frames = [] if keeps_all else self._frames
        self._add_state(runner.game.reset(seed))

    def step(self, actions: Rows) -> None:
        """Only the actions of those who are to move are applied and recorded. One who gets no row moves at random."""
        columns = self._columns
        if actions.dtype != columns.actions.table.dtype:
            raise InputError("These are not rows of the game's `actions` table.")
        if self.runner.holder is not self._token:
            raise InputError("Only a game's latest episode can be stepped.")
        step = Step({}, {}, {}, {}, {}, ())
        if self.to_move:
            places = {player: place for place, player in enumerate(actions["entity_id"].tolist())}
            applied = {}
            for player in self.to_move:
                if (place := places.get(player)) is None:
                    row = columns.action_rows({player: self.random_action(player)})
                else:
                    row = actions[place : place + 1].copy()
                row["tick"] = self.tick
                applied[columns.agents[player]] = columns.action_of(row)
                self._tables["actions"].add(row)
            step = self.runner.game.step(applied)
            self._add_rewards(step)
        self.tick += 1
        self._add_state(step)

    def intervene(self, interventions: Rows) -> None:
        raise InputError("This game takes no interventions.")

    def record(self) -> EpisodeRecord:
        if self._record is None:
            tables = {name: table.rows for name, table in self._tables.items()}
            self._record = FilmedRecord(self.tick, tables, tuple(self._players.values()), frames=self._frames)
        return self._record

    def random_action(self, player: int) -> Any:
        """It follows from the episode's seed, and is legal where the game gives an `action_mask`."""
        space = self._samplers[player]
        for holder in (self.observations.get(player), self.infos.get(player)):
            if isinstance(holder, dict) and "action_mask" in holder and isinstance(space, spaces.Discrete):
                return space.sample(np.asarray(holder["action_mask"], np.int8))
        return space.sample()

    def views(self) -> list[Pixels]:
        """What each player sees now. The arrays may be the game's own."""
        if not self._columns.observes_pictures:
            return [_as_rgb(self.runner.game.render())] * len(self._players)
        return [_as_rgb(self._picture(player)) for player in self._players.values()]

    @cached_property
    def _samplers(self) -> list[Any]:
        samplers = [copy.deepcopy(space) for space in self._columns.action_spaces]
        for player, space in enumerate(samplers):
            space.seed((player + 1) << 32 | self._seed)  # The seed itself would repeat the game's own random numbers.
        return samplers

    def _picture(self, player: int) -> Any:
        part = self._columns.observed[player].picture
        assert part is not None
        seen = player in self.observations
        return np.ascontiguousarray(part.within(self.observations[player]) if seen else part.space.low, np.uint8)

    def _add_rewards(self, step: Step) -> None:
        rewards, events = [], []
        for agent, player in self._players.items():
            if player in self._out or not (agent in step.rewards or agent in step.terminated):
                continue
            reward = float(np.asarray(step.rewards.get(agent, 0)).item())
            terminated, truncated = bool(step.terminated.get(agent)), bool(step.truncated.get(agent))
            rewards.append((self.tick, player, reward, terminated, truncated))
            kinds = {_REWARD: reward > 0, _PENALTY: reward < 0, _TERMINATED: terminated, _TRUNCATED: truncated}
            events += [(self.tick, kind, player, NOBODY, reward) for kind, happened in kinds.items() if happened]
            if terminated or truncated:
                self._out.add(player)
        self._tables["rewards"].add(rewards)
        self._tables["events"].add(events)

    def _add_state(self, step: Step) -> None:
        self._record, state = None, self.state
        self.to_move = sorted(self._players[agent] for agent in step.to_move)
        self._out.difference_update(self.to_move)
        if not self.to_move and self.ended_at is None:
            self.ended_at = self.tick
        state["tick"], state["to_move"] = self.tick, 0
        state["to_move"][self.to_move] = 1
        for agent, player in self._players.items():
            if agent in step.observations:
                self.observations[player], self.infos[player] = step.observations[agent], step.infos.get(agent) or {}
                self._observe(player)
        self._tables["entities"].add(state.view(self._columns.entities.table.dtype))
        self._tables["world"].add([(self.tick, self._seed, not self.to_move)])
        if self._keeps_all or self._room > 0:
            views = self.views()
            copies = {id(view): view.copy() for view in {id(view): view for view in views}.values()}
            self._frames.append([copies[id(view)] for view in views])
            self._room -= sum(each.nbytes for each in copies.values())

    def _observe(self, player: int) -> None:
        observation, parts = self.observations[player], self._columns.observed[player]
        if parts.picture:
            self.state[PICTURE.name][player] = xxhash.xxh3_64_intdigest(self._picture(player).data) >> 1
        for part in parts.small:
            cells = Block.cells(self.state, player, part)
            cells[...] = np.reshape(part.within(observation), cells.shape)
        for part in parts.large:
            values = np.ravel(part.within(observation))
            self._add_listed(OBSERVATIONS.name, player, part.name, np.flatnonzero(values), values[values != 0])
        for part in parts.texts:
            if (text := str(part.within(observation))) != self._texts.get((player, part.name)):
                self._texts[player, part.name] = text
                self._add_listed(TEXTS.name, player, part.name, range(len(text) + 1), [*map(ord, text), 0])

    def _add_listed(self, table: str, player: int, part: str, places: Any, values: Any) -> None:
        rows = np.empty(len(places), self._tables[table].rows.dtype)
        filling = (self.tick, player, self._columns.parts.index(part), places, values)
        for column, value in zip(rows.dtype.names or (), filling, strict=True):
            rows[column] = value
        self._tables[table].add(rows)


def _as_rgb(picture: Any) -> Pixels:
    pixels = np.atleast_3d(picture)
    if pixels.ndim != 3 or pixels.dtype.kind not in "iu" or pixels.shape[2] not in (1, 3, 4):
        raise InputError(
            'The game observes no picture, and with render_mode="rgb_array" its `render` gives none. Have it return '
            "an RGB array of whole numbers from 0 to 255."
        )
    return np.asarray(pixels.repeat(3, 2) if pixels.shape[2] == 1 else pixels[..., :3], np.uint8)


class GymCamera:
    """It plays an episode again in a game of its own, and goes on from where it is when later ticks are asked for."""

    def __init__(self, start: Callable[[], Runner], size: Size) -> None:
        self._start, self._size = start, size
        self._playing: tuple[EpisodeRecord, GymSession] | None = None

    def film(self, record: EpisodeRecord, player: int, ticks: Sequence[int]) -> Iterator[Frame]:
        kept = record.frames if isinstance(record, FilmedRecord) else ()
        for tick in ticks:
            pixels = (kept[tick] if tick < len(kept) else self._played_to(record, tick).views())[player]
            if pixels.shape[1::-1] != self._size:
                import cv2

                pixels = np.asarray(cv2.resize(pixels, self._size, interpolation=cv2.INTER_AREA), np.uint8)
            yield Frame(pixels, (0, 0))

    @cached_property
    def _runner(self) -> Runner:
        return self._start()

    def _played_to(self, record: EpisodeRecord, tick: int) -> GymSession:
        if self._playing is None or self._playing[0] is not record or self._playing[1].tick > tick:
            self._playing = record, GymSession(self._runner, int(record.tables["world"]["seed"][0]), keeps_all=False)
        session = self._playing[1]
        while session.tick < tick:
            session.step(record.at("actions", session.tick))
        if session.state.tobytes() != record.at("entities", tick).tobytes():
            raise IsoloomError(
                f"The game played an episode differently the second time, by tick {tick}, so its frames would not "
                "match its rows. All its chance must come from the seed of `reset`, and a scenario must not change it."
            )
        return session
