"""A ViZDoom scenario as its .cfg has it: its level, buttons, variables, rewards and time limit."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import vizdoom
from gymnasium import spaces

from ..errors import InputError, unknown_name
from ..gym.game import ONLY_AGENT, Game, Step, solo_step
from ..protocol import Imported
from .config_files import load_config
from .declaration import SPEC
from .process import SAME_IN_ANY_EPISODE, closing_with, start

_USUAL_DELTA = 10
"""The bound of a turning or moving button for which the config gives none."""


class ConfigGame(Game):
    def __init__(self, name: str, imported: Imported | None, arguments: Mapping[str, Any]) -> None:
        for unknown in arguments.keys() - {"frame_skip"}:
            raise unknown_name("argument", unknown, ["frame_skip"])
        self._skip = arguments.get("frame_skip", 1)
        if type(self._skip) is not int or not 1 <= self._skip <= SPEC.tick_rate:
            raise InputError(f"frame_skip is {self._skip!r}; give a whole number from 1 to {SPEC.tick_rate}.")
        with tempfile.TemporaryDirectory(prefix="isoloom-vizdoom-") as folder:
            self.env = game = load_config(name, imported, Path(folder))
            closing_with(self, game)
            game.set_mode(vizdoom.Mode.PLAYER)
            game.set_screen_format(vizdoom.ScreenFormat.RGB24)
            game.set_window_visible(False)
            game.set_sound_enabled(False)
            game.set_audio_buffer_enabled(False)
            game.add_game_args(SAME_IN_ANY_EPISODE)
            try:
                start(game)
            except Exception as error:
                if not type(error).__module__.startswith("vizdoom"):
                    raise
                raise InputError(f"ViZDoom cannot start {name}: {error} Check its doom_map and its .wad.") from None
        self._buttons = {button.name.lower(): _space_of(game, button) for button in game.get_available_buttons()}
        self._variables = [variable.name.lower() for variable in game.get_available_game_variables()]
        screen = spaces.Box(0, 255, (game.get_screen_height(), game.get_screen_width(), 3), np.uint8)
        numbers = [(variable, spaces.Box(-np.inf, np.inf, (), np.float64)) for variable in self._variables]
        self.observation_spaces = {ONLY_AGENT: spaces.Dict([("screen", screen), *numbers])}
        self.action_spaces = {ONLY_AGENT: spaces.Dict(list(self._buttons.items()))}
        self.tick_rate = SPEC.tick_rate / self._skip

    def reset(self, seed: int) -> Step:
        self.env.set_seed(seed)
        self.env.new_episode()
        return solo_step(self._observe())

    def step(self, actions: Mapping[Any, Any]) -> Step:
        game = self.env
        reward = game.make_action([float(actions[ONLY_AGENT][button]) for button in self._buttons], self._skip)
        is_over, timed_out = game.is_episode_finished(), game.is_episode_timeout_reached()
        return solo_step(self._observe(), reward, is_over and not timed_out, is_over and timed_out)

    def _observe(self) -> dict[str, Any]:
        """ViZDoom draws nothing once the episode has ended, so the last picture stands."""
        if (state := self.env.get_state()) is not None:
            self._screen = state.screen_buffer
        values = map(self.env.get_game_variable, self.env.get_available_game_variables())
        return {"screen": self._screen, **dict(zip(self._variables, values, strict=True))}


def _space_of(game: Any, button: Any) -> Any:
    if not vizdoom.is_delta_button(button):
        return spaces.Discrete(2)
    bound = game.get_button_max_value(button) or _USUAL_DELTA
    return spaces.Box(-bound, bound, (), np.float32)
