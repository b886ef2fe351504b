"""One running ViZDoom, driven by our rows of `actions` and `interventions`."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import IsoloomError
from ..protocol import Size
from .assets import game_file, home_of
from .declaration import COMMANDS, FULL_TURN, KINDS, MOVES, SLOTS, STRAFES
from .process import SAME_IN_ANY_EPISODE, ObjectReader, Sighting, closing_with, find_screen, start

SIZES = tuple((width, width * 3 // 4) for width in (160, 200, 256, 320, 400, 512, 640, 800, 1024, 1280, 1400, 1600))
"""ViZDoom's 4:3 modes, which all have the same field of view."""

_OPENING_TICKS = 16
"""Played before state 0: the game ignores input at first, and raises the weapon."""
_BUTTONS = (
    *("MOVE_FORWARD", "MOVE_BACKWARD", "MOVE_LEFT", "MOVE_RIGHT", "TURN_LEFT_RIGHT_DELTA", "SPEED", "ATTACK", "USE"),
    *(f"SELECT_WEAPON{slot}" for slot in range(1, len(SLOTS))),
)
_VARIABLES = (
    *("HEALTH", "ARMOR", "SELECTED_WEAPON", "ATTACK_READY", "ON_GROUND"),
    *("AMMO2", "AMMO3", "AMMO5", "AMMO6", "DAMAGECOUNT", "DAMAGE_TAKEN"),
)


class Action(NamedTuple):
    tick: int = 0
    entity_id: int = 0
    move: int = 0
    strafe: int = 0
    turn: int = 0
    run: int = 0
    attack: int = 0
    use: int = 0
    select: int = 0


class Status(NamedTuple):
    """The player's, as in `world`."""

    health: int
    armor: int
    weapon: int
    attack_ready: int
    on_ground: int
    bullets: int
    shells: int
    rockets: int
    cells: int
    damage_dealt: int
    damage_taken: int


class Game:
    """With `observed`, it lists objects and labels too, which would slow a large screen down."""

    def __init__(self, size: Size, skill: int, observed: bool) -> None:
        self._size, self._skill, self._observed = size, skill, observed
        self._file: Path | None = None
        self._close: Any = lambda: None
        self._held: tuple[int, ...] = ()
        self.holder: object = None
        """Whoever loaded the episode that it is playing."""

    def load(self, level: str, seed: int, holder: object) -> None:
        """Begin an episode, and draw its state 0."""
        file, name = home_of(level)
        with self._guarded():
            if file != self._file:
                self._start(file)
            self._held = ()
            self._game.set_seed(seed)
            self._game.set_doom_map(name)  # On a running game, this loads the level.
            self.advance(Action(), (), draw=True)
        self.holder = holder

    def advance(self, action: Action, interventions: Iterable[tuple[int, ...]], draw: bool) -> None:
        """Play one tick. Only one that is drawn can be looked at."""
        with self._guarded():
            for intervention in interventions:
                self._game.send_game_command(_command(*intervention[1:]))
            if action[2:] != self._held:
                self._game.set_action(_buttons(action))
                self._held = action[2:]
            self._game.advance_action(1, draw)

    @property
    def is_over(self) -> bool:
        return bool(self._game.is_episode_finished())

    def screen(self) -> NDArray[np.uint8]:
        """Indices into the palette, shaped [height, width], and valid until the next tick."""
        return self._screen if self._screen is not None else np.asarray(self._game.get_state().screen_buffer)

    def objects(self) -> Sighting:
        return self._reader.read()

    def status(self) -> Status:
        return Status(*map(int, map(self._game.get_game_variable, self._variables)))

    def place(self) -> tuple[float, ...]:
        """The player's x and y, in map units."""
        return tuple(map(self._game.get_game_variable, self._place))

    def close(self) -> None:
        self._close()
        self._file = self.holder = None

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        """After any fault or interruption, the next episode gets a new process."""
        try:
            yield
        except BaseException as error:
            self.close()
            if type(error).__module__.startswith("vizdoom"):
                raise IsoloomError(f"ViZDoom stopped: {error} Run the command again to resume.") from None
            raise

    def _start(self, file: Path) -> None:
        import vizdoom

        self.close()
        self._game = game = vizdoom.DoomGame()
        self._close = closing_with(self, game)
        # Without this it would prefer a commercial game's file, if the current folder held one.
        game.set_doom_game_path(str(game_file()))
        if file != game_file():
            game.set_doom_scenario_path(str(file))
        game.set_doom_skill(self._skill)
        game.set_episode_start_time(_OPENING_TICKS - 1)
        game.set_available_buttons([getattr(vizdoom.Button, name) for name in _BUTTONS])
        game.set_screen_resolution(getattr(vizdoom.ScreenResolution, "RES_{}X{}".format(*self._size)))
        game.set_screen_format(vizdoom.ScreenFormat.DOOM_256_COLORS8)
        game.set_window_visible(False)
        game.set_sound_enabled(False)
        game.set_render_hud(False)
        game.set_render_screen_flashes(False)
        game.add_game_args(SAME_IN_ANY_EPISODE)
        game.set_objects_info_enabled(self._observed)
        game.set_labels_buffer_enabled(self._observed)
        memory = start(game)
        if self._observed:
            self._reader = ObjectReader(game, memory)
        self._screen = find_screen(game, memory)
        self._variables = [getattr(vizdoom.GameVariable, name) for name in _VARIABLES]
        self._place = vizdoom.GameVariable.POSITION_X, vizdoom.GameVariable.POSITION_Y
        self._file = file


def _buttons(action: Action) -> list[float]:
    # ViZDoom takes degrees to the right and rounds them down, so aim between two steps.
    degrees = (0.5 - action.turn) * 360 / FULL_TURN if action.turn else 0.0
    return [
        *(action.move == code for code in range(1, len(MOVES))),
        *(action.strafe == code for code in range(1, len(STRAFES))),
        degrees,
        *map(bool, (action.run, action.attack, action.use)),
        *(action.select == code for code in range(1, len(SLOTS))),
    ]


def _command(command: int, kind: int, x: int, y: int, angle: int) -> str:
    arguments = {"warp": f"{x} {y}", "summon": f"{KINDS[kind]} {angle}", "give": KINDS[kind]}
    return f"{COMMANDS[command]} {arguments[COMMANDS[command]]}"
