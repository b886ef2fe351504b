"""The keys of a recipe, with their defaults and limits, and the plain words for what is wrong with one."""

import contextlib
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_serializer,
    model_validator,
)
from pydantic_core import ErrorDetails

from ..datasets.audit.thresholds import SITUATIONS, SituationLimits, Thresholds, plain_keys
from ..datasets.situations.recipe_field import RecipeQuery
from ..engine_bridge.errors import InputError, require_known_format, unknown_name
from ..engine_bridge.gym.names import ARGUMENTS, tidy_name
from ..engine_bridge.protocol import EngineOptions, Imported
from ..engine_bridge.registry import DEFAULT_ENGINE
from ..engine_bridge.tiled.settings import NAMES
from ..engine_bridge.visibility import HIDDEN_BELOW
from ..engine_bridge.written_numbers import AMBIGUOUS, as_written, is_ambiguous, real_number, whole_number
from ..scenarios.definition import MAX_FORKS, MAX_SEGMENT_TICKS, Scenario, plain_name
from ..scenarios.episodes import DEFAULT_SEGMENT_TICKS


def match_name(what: str, name: object, known: Iterable[str]) -> str:
    """The one of `known` that `name` spells, or an error that suggests the nearest."""
    choices = list(known)
    if str(name) in choices:
        return str(name)
    alike = [choice for choice in choices if plain_name(choice) == plain_name(name)]
    if len(alike) != 1:
        raise unknown_name(what, plain_name(name), choices)
    return alike[0]


RECIPE_FORMAT = 1
MAX_SEED = 2**63 - 1
MAX_SEGMENTS = 10**9
MAX_SEARCH_TICKS = 10**12
MAX_BRANCH_SEGMENTS = 64
MAX_ENTRIES = 1_000
MAX_MAP_POOL = 4_096
MAX_MAPS = 1_000
MIN_SIDE, MAX_SIDE = 16, 2048
SPLIT_STEPS = 1_000
"""Split fractions are multiples of one over this."""

FrameMode = Literal["none", "on-demand", "stored"]
FRAME_MODES: tuple[FrameMode, ...] = get_args(FrameMode)
"""From the least to the most that a dataset holds. A dataset may only move up this list."""
CorpusKind = Literal["simulator", "renderer"]
Split = Literal["train", "val", "test"]
MapSplit = Literal["train", "val", "test", "shared"]


def _one_of(what: str, names: Any) -> BeforeValidator:
    def match(value: object) -> str:
        try:
            return match_name(what, value, get_args(names))
        except InputError as error:
            raise ValueError(str(error)) from None

    return BeforeValidator(match)


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | Mapping) else value


def _as_texts(value: object) -> object:
    """A tile may be given by its number."""
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item) if type(item) is int else item for item in items]


def _as_table(value: object) -> object:
    return {"path": value} if isinstance(value, str) else value


def _by_meaning(names: dict[str, Any]) -> dict[str, Any]:
    try:
        return {match_name("key", meaning, NAMES): spellings for meaning, spellings in names.items()}
    except InputError as error:
        raise ValueError(str(error)) from None


def _unpinned(value: object) -> object:
    """Parts that are only named take whatever weights the folder holds."""
    parts = [value] if isinstance(value, str) else value
    return dict.fromkeys(map(str, parts), "") if isinstance(parts, list) else parts


def _as_size(value: object) -> object:
    sides = re.split(r"\s*[xX×]\s*", value) if isinstance(value, str) else value
    if not isinstance(sides, list | tuple) or len(sides) != 2:
        raise ValueError("give a width and a height, as in [640, 480]")
    return sides


def _plain_values(table: dict[str, Any]) -> Any:
    try:
        json.dumps(table, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError("it may hold only finite numbers, text, booleans, lists and tables") from None
    return table


def _rules(table: object) -> Any:
    """A game's own arguments stay as they were typed."""
    if not isinstance(table, Mapping):
        return table
    return {key: item if key == ARGUMENTS else _plain_rules(item) for key, item in plain_keys(table).items()}


def _plain_rules(value: object) -> Any:
    """Rule tables hold names and whole numbers, which the engine checks."""
    if isinstance(value, Mapping):
        return {key: _plain_rules(item) for key, item in plain_keys(value).items()}
    if isinstance(value, list):
        return [_plain_rules(item) for item in value]
    if is_ambiguous(value):
        raise ValueError(f"it has {as_written(value)}, where {AMBIGUOUS}")
    if not isinstance(value, str):
        return value
    try:
        return whole_number(value)
    except ValueError:
        return plain_name(value)


def _composed(name: str) -> str:
    """An accent may be stored as part of its letter or after it."""
    return unicodedata.normalize("NFC", name.strip())


Whole = BeforeValidator(whole_number)
Segments = Annotated[int, Field(ge=0, le=MAX_SEGMENTS), Whole]
SegmentTicks = Annotated[int, Field(ge=2, le=MAX_SEGMENT_TICKS), Whole]
ClipTicks = Annotated[int, Field(ge=0, le=MAX_SEGMENT_TICKS), Whole]
Side = Annotated[int, Field(ge=MIN_SIDE, le=MAX_SIDE), Whole]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(real_number)]
Name = Annotated[str, BeforeValidator(plain_name)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00-\x1f]*$")]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_as_texts)]
Values = Annotated[dict[str, Any], AfterValidator(_plain_values)]
Frames = Annotated[FrameMode, _one_of("frame mode", FrameMode)]
FixedMapSplit = Annotated[MapSplit, _one_of("split", MapSplit)]
Corpora = Annotated[tuple[Annotated[CorpusKind, _one_of("corpus", CorpusKind)], ...], BeforeValidator(_as_list)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _accept_any_spelling(cls, table: object) -> Any:
        return plain_keys(table)


class Splits(Table):
    """The share of episodes in each split. One that is left out gets none, except `train`, which gets the rest."""

    train: Share | None = None
    val: Share = 0
    test: Share = 0

    @model_validator(mode="after")
    def _add_up(self) -> "Splits":
        shares = [self.val, self.test, 1 - self.val - self.test if self.train is None else self.train]
        if any(abs(share * SPLIT_STEPS - round(share * SPLIT_STEPS)) > 1e-6 for share in shares):
            raise ValueError(f"give each fraction in steps of {1 / SPLIT_STEPS}")
        if not math.isclose(total := sum(max(share, 0) for share in shares), 1):
            raise ValueError(f"the fractions add up to {total:g}, and must add up to 1")
        return self

    @property
    def weights(self) -> tuple[int, int, int]:
        """Of train, val and test."""
        val, test = round(self.val * SPLIT_STEPS), round(self.test * SPLIT_STEPS)
        return SPLIT_STEPS - val - test, val, test


class Origin(Table):
    """A segment to record other futures of. With its entry, stratum and split, the seed decides its episode."""

    seed: Annotated[int, Field(ge=0, le=MAX_SEED), Whole]
    player: Annotated[int, Field(ge=0), Whole]
    start_tick: Annotated[int, Field(ge=0), Whole]


class Extra(Table):
    """More segments of one stratum, on top of an entry's quota."""

    stratum: str = ""
    """Left out, all in turn: a plan has an item for each, unless a search may choose among them."""
    split: Annotated[Split, _one_of("split", Split)] | None = None
    segments: Segments
    branch_of: Origin | None = None

    @model_validator(mode="after")
    def _branches_are_of_one_episode(self) -> "Extra":
        if self.branch_of and not (self.stratum and self.split and self.segments <= MAX_BRANCH_SEGMENTS):
            raise ValueError(f"with branch_of, give its stratum and split, and at most {MAX_BRANCH_SEGMENTS} segments")
        return self

    @model_serializer(mode="wrap")
    def _without_later_keys(self, dump: Callable[["Extra"], dict[str, Any]]) -> dict[str, Any]:
        """Shards are named after this, so a key that came later counts only where it is set."""
        return {key: value for key, value in dump(self).items() if key != "branch_of" or value}

    def of(self, segments: int) -> "Extra":
        return self.model_copy(update={"segments": segments})

    def __str__(self) -> str:
        origin = f", which branch from {self.branch_of}" * bool(self.branch_of)
        return f"{self.segments:,} segments of {self.stratum or 'any stratum'} in {self.split or 'any split'}{origin}"


class Entry(Table):
    """One `[[mix]]` table. A key that is None takes the recipe's value."""

    scenario: Text | None = None
    """A name from `isoloom scenario list`, or `file.py`, or `file.py:name` if the file holds several."""
    name: Annotated[Text, Field(max_length=100), AfterValidator(_composed)] | None = None
    """Tells two entries of one scenario apart, and gives each its own episodes. By default, the scenario's."""
    segments: Segments | None = None
    """The quota. 0 turns an inherited entry off."""
    where: RecipeQuery | None = None
    """A situation to search the play for: a `.sql` file, or `{ sql = "…" }`. See docs/situations.md#recording-more."""
    search_ticks: Annotated[int, Field(ge=1, le=MAX_SEARCH_TICKS), Whole] | None = None
    """With `where`, how much play without a find makes the search give up."""
    parameters: Values = {}
    """Overrides of the scenario's arguments."""
    strata: Values = {}
    """For each axis, one value, a list, or a table of weights from 0.001 to 1,000,000. By default, all equally.

    There may be 10,000 strata, and their weights must come out in proportion within 1,000,000 episodes.
    """
    extra: Annotated[tuple[Extra, ...], BeforeValidator(_as_list)] = ()
    """More segments of chosen strata, as a list of `{ stratum, segments, split }`. Add new items at its end.

    An item without `stratum` takes all in turn, and one without `split` takes the usual shares. One with
    `branch_of = { seed, player, start_tick }` branches a recorded episode. See docs/mining.md#the-recipe.
    """
    forks: Annotated[int, Field(ge=0, le=MAX_FORKS), Whole] = 0
    """Branches to record of each episode, with one player's input changed. They count toward the quota."""
    segment_ticks: SegmentTicks | None = None
    clip_ticks: ClipTicks | None = None
    min_visible: Share | None = None
    frames: Frames | None = None
    corpora: Corpora | None = None
    fixed_map_split: FixedMapSplit | None = None


class Map(Table):
    """One item of `maps`: a Tiled map, or several that share their settings."""

    path: Annotated[Texts, Field(min_length=1)]
    split: FixedMapSplit | None = None
    names: Annotated[dict[str, Texts], AfterValidator(_by_meaning)] = {}
    open: bool = False
    walls: Texts = ()
    water: Texts = ()
    authors: Text | None = None
    licence: Text | None = Field(None, validation_alias=AliasChoices("licence", "license"))
    source: Text | None = None


class Recipe(Table):
    format: Annotated[int, Field(ge=1, le=RECIPE_FORMAT), Whole] = RECIPE_FORMAT
    """The version of the recipe format."""
    extends: Text | None = None
    """A built-in name, a recipe file or a dataset to start from. A chain may be 20 deep."""
    seed: Annotated[int, Field(ge=0, le=MAX_SEED), Whole] = 0
    """Decides every map and episode."""
    engine: Text = DEFAULT_ENGINE
    """A registered engine, or a game with its own `resolution` and `segment_ticks`. See docs/games.md."""
    frames: Frames = "stored"
    """`"stored"` keeps frames without loss. `"on-demand"` draws them from state when read. `"none"` has none."""
    resolution: Annotated[tuple[Side, Side], BeforeValidator(_as_size)] = (640, 480)
    """Width and height. Every size shows the same view."""
    segment_ticks: SegmentTicks = DEFAULT_SEGMENT_TICKS
    """The length of a segment, which must be even for a renderer corpus. A scenario may raise it."""
    clip_ticks: ClipTicks = 0
    """Episodes play on until every segment can serve a clip of this many ticks. That adds state, and no frames."""
    min_visible: Share = HIDDEN_BELOW
    """The share of a moment's subject that scenery must leave in sight. 0 turns the rule off."""
    corpora: Corpora = get_args(CorpusKind)
    """The corpora to build. `[]` skips tokenizing."""
    splits: Splits = Splits(train=0.8, val=0.1, test=0.1)
    """Shares in steps of 0.001, which add up to 1. One that is left out is 0, except `train`, which takes the rest."""
    holdout_environment: Name | None = None
    """An environment that only the test split uses. A stratum that names it goes to test."""
    fixed_map_split: FixedMapSplit = "train"
    """The split of maps that a scenario draws, and of `maps` that name none. `"shared"` deals them to all splits."""
    map_pool: Annotated[int, Field(ge=1, le=MAX_MAP_POOL), Whole] = EngineOptions.map_pool
    """Generated train maps of each environment. Val and test get an eighth as many each."""
    maps: Annotated[
        tuple[Annotated[Map, BeforeValidator(_as_table)], ...], Field(max_length=MAX_MAPS), BeforeValidator(_as_list)
    ] = ()
    """Tiled maps to play on in place of generated ones. See docs/maps.md."""
    generated_maps: Annotated[tuple[Name, ...], BeforeValidator(_as_list)] = ()
    """With `maps`, the scenarios that keep to generated maps."""
    art: Text | None = None
    """The folder of an art pack. See docs/art.md."""
    rules: Annotated[Values, BeforeValidator(_rules)] = {}
    """Overrides of the rule tables, and new kinds and skills. See docs/game.md#rule-tables."""
    models: Text | None = None
    """A folder of trained models that play in the engine's place. See docs/simulator.md#the-learned-world."""
    learned: Annotated[dict[Name, str], BeforeValidator(_unpinned)] = {}
    """Which of the models play: `"simulator"`, `"policies"` or both. By default, all that are in the folder."""
    audit: Annotated[Thresholds, BeforeValidator(plain_keys)] = Thresholds.model_validate({})
    """What `isoloom audit --check` demands. See docs/audit.md#thresholds."""
    mix: Annotated[tuple[Entry, ...], Field(max_length=MAX_ENTRIES), BeforeValidator(_as_list)] = ()
    """The entries."""

    @field_validator("engine")
    @classmethod
    def _built_in_engine_in_any_case(cls, name: str) -> str:
        return DEFAULT_ENGINE if plain_name(name) == DEFAULT_ENGINE else tidy_name(name)

    @property
    def engine_options(self) -> EngineOptions:
        """All but the imported content, which a plan adds."""
        return EngineOptions(
            seed=self.seed,
            rules=self.rules,
            holdout_environment=self.holdout_environment,
            map_pool=self.map_pool,
            learned=self.learned,
            models=self.models,
            fixed_map_split=self.fixed_map_split if self.maps else EngineOptions.fixed_map_split,
            generated_maps=tuple(sorted({*self.generated_maps})) if self.maps else (),
        )


@dataclass(frozen=True)
class LoadedRecipe:
    """A recipe that extends nothing more, and whose entries each have a name, a quota and a scenario."""

    recipe: Recipe
    scenarios: Mapping[str, Scenario]
    """By entry name."""
    dataset: str | None
    """The dataset whose own recipe it started from, if any."""
    imported: Imported | None
    """The content of its `maps` and `art`."""


_FAULTS_SHOWN = 8
_TABLES: dict[str, type[BaseModel]] = {
    "mix": Entry,
    "extra": Extra,
    "branch_of": Origin,
    "where": RecipeQuery,
    "maps": Map,
    "splits": Splits,
    "audit": Thresholds,
    SITUATIONS: SituationLimits,
}
_FIXES = {
    "greater_than_equal": "it must be at least {ge:,}",
    "less_than_equal": "the limit is {le:,}",
    "too_short": "it must not be empty",
    "bool_parsing": "it must be true or false",
    "bool_type": "it must be true or false",
    "too_long": "the limit is {max_length:,} items",
    "model_type": "it must be a table",
    "dict_type": "it must be a table",
    "tuple_type": "it must be a list",
    "string_too_short": "it must not be empty",
    "string_type": "it must be text, in quotes",
    "string_pattern_mismatch": "it holds a control character; write paths with / instead of \\",
}


def validate_recipe(tables: Mapping[str, Any], source: str, locate: Callable[[str], Path] | None = None) -> Recipe:
    """`source` says where the tables came from, for messages. `locate` finds the files of queries."""
    with contextlib.suppress(ValueError):
        if (version := whole_number(tables.get("format", RECIPE_FORMAT))) > RECIPE_FORMAT:
            require_known_format(source, version, RECIPE_FORMAT)
    try:
        return Recipe.model_validate(tables, context=locate and {"locate": locate})
    except ValidationError as error:
        faults = [_describe(fault) for fault in error.errors()]
    more = [f"... and {len(faults) - _FAULTS_SHOWN} more."] if len(faults) > _FAULTS_SHOWN else []
    separator = "\n  " if len(faults) > 1 else " "
    raise InputError(separator.join([f"In {source}:", *faults[:_FAULTS_SHOWN], *more]))


def _describe(fault: ErrorDetails) -> str:
    path, context = fault["loc"], fault.get("ctx", {})
    if fault["type"] == "extra_forbidden":
        return _unknown_key(path[:-1], str(path[-1]))
    if fault["type"] == "missing":
        return f"{_place(path)} is missing."
    fix = str(context.get("error") or _FIXES.get(fault["type"], "").format(**context) or fault["msg"]).rstrip(".")
    value = fault["input"]
    if fix.startswith("Unknown") or isinstance(value, Mapping):
        return f"{_place(path)}: {fix}."
    return f"{_place(path)} is {as_written(value):.80}; {fix[0].lower()}{fix[1:]}."


def _unknown_key(path: tuple[int | str, ...], key: str) -> str:
    names = [part for part in path if isinstance(part, str)]
    if names[1:2] == [SITUATIONS]:
        del names[2]  # It is the user's.
    if names and key in Recipe.model_fields:
        return f"{_place(path)}: {key!r} is a key of the whole recipe. Move it above the first [table] or [[mix]]."
    if not names and key in Map.model_fields:
        return f"{key!r} is a key of a map. Put it, with the map's path, under a [[maps]] line."
    if not names and key in Entry.model_fields:
        return f"{key!r} is a key of an entry. Put it under a [[mix]] line."
    unknown = unknown_name("key", key, (_TABLES[names[-1]] if names else Recipe).model_fields)
    return f"{_place(path)}: {unknown}" if path else str(unknown)


def _place(path: tuple[int | str, ...]) -> str:
    """`("mix", 1, "segments")` is `[[mix]] entry 2: segments`."""
    if len(path) > 1 and path[0] == "mix":
        return f"[[mix]] entry {int(path[1]) + 1}" + (f": {_place(path[2:])}" if path[2:] else "")
    parts = (f" (item {part + 1})" if isinstance(part, int) else f".{part}" for part in path)
    return "".join(parts).lstrip(".") or "the recipe"
