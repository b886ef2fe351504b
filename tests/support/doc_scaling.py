"""Makes the manual's commands small and local, and supplies the files that it takes for granted."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

from isoloom.capture.recipes.loading import load_recipe
from isoloom.datasets.reader import open_dataset
from support.doc_pages import ROOT
from support.doc_shell import find_command, parse
from support.small_datasets import run_cli, write_recipe
from support.tiled_maps import write_map

FEW_SEGMENTS, SEGMENTS_TO_EVALUATE_ON = 8, 96
STROLL = """
from isoloom.scenarios import scenario

@scenario()
def stroll(stage):
    stage.start_match()
    stage.run(ticks=stage.kept_ticks)
    return stage.ordinary_play()
"""
SMALL_NETWORKS = ROOT / "tests/compatibility/format-1/recipes/training.toml"
SMALL_GAME = "map_pool = 16\nresolution = [160, 120]\nsplits = { train = 0.5, val = 0.25, test = 0.25 }\n"
OWN_RECIPE = '[[mix]]\nname = "my_case"\nscenario = "wall_push"\nsegments = 8\n'
LESS = {
    "train": "--steps 2",
    "eval simulator": "--samples 64 --runs 1 --seconds 1 --branches 1 --clips 1",
    "eval renderer": "--clips 2 --frames 2 --seeds 1 --edits 1 --matches 1 --seconds 1",
    "eval codec": "--clips 2 --frames 2",
    "mine": "--ticks 64",
    "bench make": "--cases 16",
    "bench score": "--clips 1 --segments 16",
    "scenario check": "--seeds 2 --map-pool 2",
    "scenario preview": "--episodes 1",
    "serve": "--minutes 0.05 --host 127.0.0.1",
    "demo": "--minutes 0.05",
}
"""Options that are added to a command. The last value of an option counts."""
_DROPPED = ("--address", "--minutes", "--ice-server", "--device")


def localized(word, is_output=False):
    """A bucket or a shared disk becomes a folder here. Installed files may be read where they are."""
    is_elsewhere = re.match(r"s3://|~/|/", word) and (is_output or not word.startswith("/usr/"))
    assert is_elsewhere or "://" not in word, f"{word} would leave this machine."
    return re.sub(r"^(s3:/|~|)/", "elsewhere/", word.partition("?")[0]) if is_elsewhere else word


def with_short_clips(text):
    """The small dataset's episodes are shorter than the quickstart's."""
    return re.sub(r"(?<=length[= ])81\b", "17", text)


def made_small(arguments):
    """The same command on this machine alone, with less to do."""
    name, command, rest = find_command(shlex.split(with_short_clips(shlex.join(arguments))))
    pairs = zip(["", *rest], rest, strict=False)
    kept = [localized(word, before == "--out") for before, word in pairs if not {before, word} & {*_DROPPED}]
    options = {spelling for option in command.params for spelling in option.opts}
    more = LESS.get(name, LESS.get(name.partition(" ")[0], "")).split()
    more += [word for option in ("--workers", "--port") if option in options for word in (option, "0")]
    more += ["--config", str(SMALL_NETWORKS)] * ("--config" in options and not {"--config", "sprites"} & {*rest})
    more += ["--rank-ticks", "200", "--trials", "2"] * (name == "mine" and "--models" in rest)
    more += ["--no-browser"] * ("--browser" in options)
    return [*name.split(), *kept, *more]


def with_small_recipe(arguments, segments):
    """`run` or `capture` with about so many segments, unless its recipe is a dataset's or extends one."""
    reference = parse(arguments)["recipe"]
    loaded = load_recipe(reference)
    if loaded.dataset:
        return arguments
    text = f'extends = "{reference}"\n{SMALL_GAME}'
    total = sum(quota.segments for entry in loaded.recipe.mix for quota in (entry, *entry.extra))
    if loaded.recipe.learned:
        # Barely trained models would never show the moments that the recipe's own scenarios wait for.
        write_recipe(".", STROLL, "stroll.py")
        text += "".join(f'[[mix]]\nname = "{entry.name}"\nsegments = 0\n' for entry in loaded.recipe.mix)
        text += '[[mix]]\nscenario = "stroll.py"\nsegments = 1\n'
    rest = arguments[2:] if arguments[1] == reference else arguments[1:]
    return [arguments[0], write_recipe(".", text, "small.toml"), *rest, "--scale", min(1, segments / total)]


class Supplies:
    """The dataset, models, recipe, maps and art that a reader is taken to have."""

    def __init__(self, dataset, models):
        self._copies = {"data": dataset, "other": dataset, "models": models}

    def provide(self, name, is_art=False):
        path = Path(name)
        if path.is_absolute() or path.exists():
            return
        if name in self._copies:
            shutil.copytree(self._copies[name], path)
        elif name == "scores.csv":
            ids = (segment.segment_id for segment in open_dataset(self._copies["data"]).segments())
            path.write_text("segment_id,score\n" + "".join(f"{each},{each % 7}\n" for each in ids))
        elif name == "recipe.toml":
            write_recipe(".", OWN_RECIPE)
        elif path.suffix in (".tmx", ".tmj"):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_map(path.parent, "csv" if path.suffix == ".tmx" else "tmj").rename(
                path.with_name(path.name.replace("*", "one"))
            )
        elif is_art:
            run_cli("art", "export", "--out", path)

    def provide_for_text(self, text):
        for name in re.findall(r"""["']([\w./*-]+?)(?:/\w+/\*\.parquet|/corpora/[^"']*)?["']""", text):
            self.provide(name)

    def provide_for_recipe(self, text):
        self.provide_for_text(text)
        if art := tomllib.loads(text).get("art"):
            self.provide(art, is_art=True)
