"""Recipes on the painting engine, for tests of capture that need no real game."""

from pathlib import Path

import duckdb

from isoloom.capture.plans.planning import make_plan
from isoloom.capture.recipes.loading import load_recipe
from support import painting_engine
from support.small_datasets import run_cli, write_recipe

PAINT = Path(painting_engine.SCENARIO).read_text()
GRID = """
from isoloom.scenarios import scenario

@scenario(engine="painting", strata={"colour": ["red", "green", "blue"], "size": [1, 2, 3, 4, 5]})
def grid(stage, colour, size, ticks=12, speed=1.5):
    stage.run(ticks=ticks + stage.random.randrange(4))
    return stage.moment(stage.tick - 2, subjects=[0])
"""
DATA_FOLDERS = ("actions/", "entities/", "episodes/", "events/", "frames/", "moments/", "segments/", "views/", "world/")


def rig(folder, statement):
    """Make `grid.py` do this first."""
    write_recipe(folder, GRID.replace("    stage.run(", f"    {statement}\n    stage.run("), "grid.py")


def entry(scenario="paint.py", segments=40, more=""):
    return f'[[mix]]\nscenario = "{scenario}"\nsegments = {segments}\n{more}\n'


def painting_recipe(folder, *entries, top="", name="recipe.toml", engine="painting"):
    """Writes a recipe, with `paint.py` (two views an episode) and `grid.py` (15 strata) beside it."""
    for file, text in (("paint.py", PAINT), ("grid.py", GRID)):
        if not Path(folder, file).exists():
            write_recipe(folder, text, file)
    size = "" if "resolution" in top else "resolution = [16, 16]\n"
    return write_recipe(folder, f'engine = "{engine}"\n{size}{top}\n{"".join(entries or [entry()])}', name)


def plan_of(recipe, **overrides):
    return make_plan(load_recipe(recipe, **overrides))


def capture(recipe, out, *options, status=0):
    return run_cli("capture", recipe, "--out", out, "--workers", 0, "--json", *options, status=status)


def rows(data, table, columns="*", rest="ORDER BY ALL"):
    """A table as DuckDB sees its folder, with none of our code."""
    return duckdb.execute(f"SELECT {columns} FROM read_parquet(?) {rest}", [f"{data}/{table}/*.parquet"]).fetchall()


def files_of(folder, *subfolders):
    """The bytes of every file, or of those in these sub-folders, by relative path."""
    paths = {str(path.relative_to(folder)): path for path in Path(folder).rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in paths.items() if not subfolders or name.startswith(subfolders)}
