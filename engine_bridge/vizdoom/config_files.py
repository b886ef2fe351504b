"""A ViZDoom scenario's .cfg and .wad: one of those that it comes with, or a user's own, which a dataset then keeps."""

import hashlib
import io
import tempfile
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError, unknown_name
from ..protocol import Imported
from ..user_files import find_file, read_file
from .assets import game_file, installed_folder, levels_in

_CONFIG, _LEVELS = "scenario.cfg", "scenario.wad"
_USUAL_MAP = "map01"
_NETWORK_OPTIONS = {"-host", "-join"}
_FILE_OPTIONS = {"-file", "-iwad", "-deh", "-bex"}


def import_config(written: str, folder: Path) -> Imported | None:
    """None for a stock scenario. A file of the user's comes before one of the same name."""
    path = find_file(folder, str(Path(written).expanduser()))
    if not path.exists() and Path(written).name == written:
        return None
    try:
        text = read_file(path, "The config").decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"The config {path} is not UTF-8 text. Name a .cfg file, saved as UTF-8.") from None
    files = {_CONFIG: "".join(f"{line}\n" for line in text.splitlines()).encode()}
    with tempfile.TemporaryDirectory() as empty:
        Path(empty, _CONFIG).write_bytes(files[_CONFIG])
        game = _configured(Path(empty, _CONFIG), path)
    named, levels = game.get_doom_scenario_path().removeprefix(f"{empty}/"), None
    if named:
        own, stock = find_file(path.parent, named), installed_folder() / "scenarios" / named
        files[_LEVELS] = read_file(stock if stock.is_file() and not own.exists() else own, f"In {path}, the level file")
        if (levels := levels_in(files[_LEVELS])) is None:
            raise InputError(f"In {path}, doom_scenario_path names {named!r}, which is no WAD file, or is cut short.")
    _require_level(game, levels, path)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for name, data in files.items():
            packed.writestr(zipfile.ZipInfo(name), data)
    parts = {f"the content of {name}": hashlib.sha256(data).hexdigest()[:16] for name, data in files.items()}
    return Imported(hashlib.sha256(archive.getvalue()).hexdigest(), parts, partial(bytes, archive.getvalue()))


def load_config(name: str, imported: Imported | None, folder: Path) -> Any:
    """A `DoomGame` that is ready to start. The user's files are put in `folder`, and are needed until it has."""
    if imported is None:
        stock = {path.name: path for path in (installed_folder() / "scenarios").glob("*.cfg")}
        if name not in stock:
            raise InputError(f"There is no file {name}. {unknown_name('ViZDoom scenario', name, stock)}")
        return _with_a_level(_configured(stock[name], name))
    data = imported.read()
    if hashlib.sha256(data).hexdigest() != imported.digest:  # Trust goes by the digest.
        raise InputError(f"The files of {name} are not those that the dataset's manifest describes.")
    with zipfile.ZipFile(io.BytesIO(data)) as packed:
        packed.extractall(folder)
    game = _configured(folder / _CONFIG, name)
    if (folder / _LEVELS).exists():
        game.set_doom_scenario_path(str(folder / _LEVELS))
    return _with_a_level(game)


def _with_a_level(game: Any) -> Any:
    """Freedoom's first phase lacks ViZDoom's default level, and the game would wait for it for ever."""
    if Path(game.get_doom_game_path()).name == "freedoom1.wad" and game.get_doom_map().lower() == _USUAL_MAP:
        own = game.get_doom_scenario_path()
        if not (own and levels_in(Path(own).read_bytes())):
            game.set_doom_map("e1m1")
    return game


def _require_level(game: Any, own_levels: list[str] | None, path: Path) -> None:
    """Asked for a level that the user's file lacks, the game plays Freedoom's of that name, or waits for ever."""
    level, base = game.get_doom_map().lower(), Path(game.get_doom_game_path())
    if own_levels or level != _USUAL_MAP:
        levels = own_levels or levels_in(base.read_bytes()) or []
        if level not in levels:
            holder = "its level file" if own_levels else base.name
            raise InputError(
                f"{path} plays {level}, which {holder} lacks. Set doom_map to one of: {', '.join(levels)}."
            )


def _configured(path: Path, name: object) -> Any:
    import vizdoom

    game = vizdoom.DoomGame()
    if not game.load_config(str(path)):
        raise InputError(f"ViZDoom does not understand all of {name}. Correct the lines that it names above.")
    base = Path(game.get_doom_game_path() or game_file()).name
    if not base.startswith("freedoom") or not (installed_folder() / base).is_file():
        raise InputError(f"{name} plays {base}. Set doom_game_path to freedoom1.wad or freedoom2.wad, or leave it out.")
    if _NETWORK_OPTIONS.intersection(game.get_game_args().split()):
        raise InputError(f"{name} plays over a network, and only one player can be recorded. Remove -host and -join.")
    for option in sorted(_FILE_OPTIONS.intersection(game.get_game_args().lower().split())):
        raise InputError(
            f"{name} loads more files with {option}, and a dataset keeps only the one at doom_scenario_path. Join "
            f"them into that WAD, and remove {option}."
        )
    if not game.get_available_buttons():
        raise InputError(f"{name} gives the player nothing to press. List some under available_buttons.")
    game.set_doom_game_path(str(installed_folder() / base))
    return game
