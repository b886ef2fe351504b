"""What an engine's name such as `gymnasium:Pendulum-v1` stands for. Nothing here imports a game."""

import json
from pathlib import Path

from ..errors import InputError, unknown_name
from ..protocol import EngineOptions, Imported

FAMILIES = GYMNASIUM, PETTINGZOO, VIZDOOM = ("gymnasium", "pettingzoo", "vizdoom")
ANY_GAME = "gym"
"""As a scenario's engine: any of these games."""
ARGUMENTS = "arguments"
"""The table under a recipe's `rules` with the game's keyword arguments."""
FORMS = f'"{GYMNASIUM}:ID", "{PETTINGZOO}:MODULE" or "{VIZDOOM}:FILE.cfg"'


def split_name(name: str) -> tuple[str, str]:
    family, _, game = name.partition(":")
    return family, game


def tidy_name(name: str) -> str:
    """`Gymnasium: Pendulum-v1` is `gymnasium:Pendulum-v1`."""
    family, game = split_name(name)
    return tidy if is_game(tidy := f"{family.strip().lower()}:{game.strip()}") else name


def is_game(name: str) -> bool:
    family, game = split_name(name)
    return family in FAMILIES and bool(game)


def arguments_of(options: EngineOptions) -> dict[str, object]:
    for rule in options.rules.keys() - {ARGUMENTS}:
        raise InputError(
            f"{unknown_name('rule', rule, [ARGUMENTS])} The game's own settings go under [rules.{ARGUMENTS}]."
        )
    arguments = options.rules.get(ARGUMENTS, {})
    if not isinstance(arguments, dict):
        raise InputError(f"rules.{ARGUMENTS} is {arguments!r:.80}; give a table of the game's keyword arguments.")
    return dict(json.loads(json.dumps(arguments)))


def code_named(name: str, options: EngineOptions) -> str:
    """In words, what playing this engine runs at its namer's choice; or nothing. Arguments can name code too."""
    if not is_game(name):
        return ""
    family, game = split_name(name)
    module = game if family == PETTINGZOO else game.partition(":")[0] if family == GYMNASIUM and ":" in game else ""
    arguments = options.rules.get(ARGUMENTS)
    parts = [
        module and f"imports the installed module {module!r}",
        arguments and f"is given the arguments {json.dumps(arguments, sort_keys=True)}",
        f"runs the files in _meta/imported.zip (SHA-256 {options.imported.digest})" if options.imported else "",
    ]
    return f"the engine {name!r}, which {' and '.join(filter(None, parts))}" if any(parts) else ""


def files_named(name: str, folder: Path) -> Imported | None:
    """The user's own files that an engine's name points to, as seen from `folder`."""
    family, game = split_name(name)
    if family != VIZDOOM or not game:
        return None
    from ..vizdoom.config_files import import_config

    return import_config(game, folder)
