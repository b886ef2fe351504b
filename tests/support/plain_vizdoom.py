"""Plays a recorded episode in ViZDoom through its public interface alone, drawing every tick in RGB."""

import contextlib
import tempfile
from pathlib import Path

import vizdoom
from vizdoom import Button

KEYS = {
    Button.MOVE_FORWARD: ("move", "forward"),
    Button.MOVE_BACKWARD: ("move", "back"),
    Button.MOVE_LEFT: ("strafe", "left"),
    Button.MOVE_RIGHT: ("strafe", "right"),
    Button.SPEED: ("run", 1),
    Button.ATTACK: ("attack", 1),
    Button.USE: ("use", 1),
    Button.SELECT_WEAPON2: ("select", "pistol"),
    Button.SELECT_WEAPON3: ("select", "shotgun"),
    Button.SELECT_WEAPON4: ("select", "chaingun"),
}
COMMANDS = {"warp": "warp {x} {y}", "summon": "summon {kind} {angle}", "give": "give {kind}"}


@contextlib.contextmanager
def plain_game(size):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        game = vizdoom.DoomGame()
        game.set_doom_game_path(str(Path(vizdoom.root_path, "freedoom2.wad")))
        game.set_available_buttons([*KEYS, Button.TURN_LEFT_RIGHT_DELTA])
        game.set_screen_resolution(getattr(vizdoom.ScreenResolution, "RES_{}X{}".format(*size)))
        game.set_screen_format(vizdoom.ScreenFormat.RGB24)
        game.set_episode_start_time(16)
        game.add_game_args("+movebob 0 +r_drawfuzz 0")
        for switch in (game.set_window_visible, game.set_render_hud, game.set_render_screen_flashes):
            switch(False)
        game.set_objects_info_enabled(True)
        game.init()
        with contextlib.closing(game):
            yield game


def plain_states(game, episode):
    """ViZDoom's own state before each action of a stored episode."""
    world, commands = episode.table("world").to_pylist()[0], episode.table("interventions").to_pylist()
    game.set_doom_map(world["level"])
    game.set_seed(world["seed"])
    game.new_episode()
    for action in episode.table("actions").to_pylist():
        yield game.get_state()
        for command in commands:
            if command["tick"] == action["tick"]:
                game.send_game_command(COMMANDS[command["command"]].format(**command))
        rightwards = (0.25 - action["turn"]) * 360 / 65536
        game.make_action([*(action[column] == value for column, value in KEYS.values()), rightwards])
