"""The limits that `isoloom audit --check` holds a dataset to: a recipe's `[audit]` table."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.records import SPLITS
from ...engine_bridge.written_numbers import real_number, whole_number
from ...scenarios.definition import plain_name
from ..situations.recipe_field import RecipeQuery

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, le=10**9), BeforeValidator(whole_number)]
Required = Literal["skill", "branch", "event", "kind", "environment", "height"]
MAX_SITUATIONS = 100
SITUATIONS, EVERY_SPLIT = "situations", "each"


def plain_keys(table: object) -> Any:
    if not isinstance(table, Mapping):
        return table
    plain = {plain_name(key): value for key, value in table.items()}
    if len(plain) < len(table):
        raise ValueError("it has one key twice, in two spellings")
    return plain


def _by_split(given: object) -> Any:
    """A number stands for every split that the recipe gives a share."""
    try:
        table = plain_keys(given) if isinstance(given, Mapping) else {EVERY_SPLIT: whole_number(given)}
    except ValueError as error:
        raise ValueError(f"{error}; give a count, or one for each split, as in {{ val = 20, test = 20 }}") from None
    for stranger in sorted(table.keys() - {*SPLITS, EVERY_SPLIT}):
        raise ValueError(str(unknown_name("split", stranger, SPLITS)))
    return table


def _by_name(given: object) -> Any:
    for name, limits in plain_keys(given).items() if isinstance(given, Mapping) else ():
        if not re.fullmatch(r"\w{1,80}", name):
            raise ValueError(f"a situation's name is up to 80 letters, digits and underscores, not {name!r:.100}")
        if name in SituationLimits.model_fields and not isinstance(limits, Mapping | SituationLimits):
            raise ValueError(f"{name!r} goes in a named table, as in [audit.situations.knocked]")
    return plain_keys(given)


class SituationLimits(BaseModel):
    """One `[audit.situations.NAME]`. A limit that is left out is no check, but for `min_segments`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    where: RecipeQuery | None = None
    """A recipe may leave it to the one that it extends."""
    min_segments: Count | None = Field(None, description="Segments that show it")
    """By default 1, unless `max_share` is given."""
    min_split_segments: Annotated[dict[str, Count], BeforeValidator(_by_split)] = Field(
        {}, description="Segments that show it in one split"
    )
    """Give a table, as in `{ val = 40, test = 40 }`, or one number for each split that the recipe gives a share."""
    min_stratum_segments: Count | None = Field(None, description="Segments in the thinnest of the query's strata")
    """A value that never occurs is no stratum."""
    min_moments: Count | None = Field(None, description="Moments that some segment shows")
    max_share: Annotated[Share, BeforeValidator(real_number)] | None = Field(
        None, description="Share of all segments that show it"
    )

    @property
    def least_segments(self) -> int:
        """A situation is there to occur, unless all that is said of it is how seldom."""
        return int(self.max_share is None) if self.min_segments is None else self.min_segments

    def least_in(self, splits: Iterable[str]) -> dict[str, int]:
        """For each split that has a limit. `splits` are those that the recipe gives a share."""
        least = dict.fromkeys(splits, self.min_split_segments.get(EVERY_SPLIT, 0)) | self.min_split_segments
        return {split: least[split] for split in SPLITS if least.get(split)}


class Thresholds(BaseModel):
    """Each limit, with its default. Changing one never changes what is recorded."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    min_scenario_share: Share = Field(0.95, description="A scenario's recorded segments over its planned ones")
    min_stratum_share: Share = Field(0.5, description="A stratum's recorded segments over its planned ones")
    min_stratum_segments: Count = Field(1, description="Segments in the thinnest stratum")
    min_split_segments: Count = Field(0, description="Segments in the thinnest stratum of any one split")
    min_yield: Share = Field(0.5, description="A scenario's kept episodes over its attempts")
    min_skill_casts: Count = Field(1, description="Casts of each skill that a stratum names or `require_all` asks for")
    require_all: tuple[Required, ...] = Field(
        (), description="Values that never occur, of the labels that are required"
    )
    max_leaked_maps: Count = Field(0, description="Maps, by id or by content, that several splits use")
    max_leaked_episodes: Count = Field(0, description="Episodes whose content is also in another split")
    max_leaked_frames: Share = Field(0.5, description="With no maps: share of val and test frames that are in train")
    max_split_drift: Share = Field(0.25, description="Distance from train's labels to another split's, beyond chance")
    max_duplicate_episodes: Share = Field(0.0, description="Share of episodes that repeat another's id or content")
    max_duplicate_moments: Share = Field(0.5, description="Share of any one scenario's moments that repeat another")
    max_duplicate_segments: Share = Field(0.01, description="Share of segments that repeat another's rows")
    max_near_duplicate_segments: Share = Field(0.25, description="Share of segments that nearly repeat another")
    max_idle_segments: Share = Field(0.1, description="Share of segments with no input and no motion on screen")
    max_frozen_segments: Share = Field(0.0, description="Share of examined segments whose picture stands still")
    max_blank_segments: Share = Field(0.0, description="Share of examined segments with a frame of one colour")
    max_out_of_step_episodes: Share = Field(0.0, description="Share of episodes whose actions are early or late")
    max_prefix_overflow: Share = Field(0.001, description="Share of segments with something that the prefix omits")
    max_missing_shards: Count = Field(0, description="Planned shards that are not in the dataset")
    max_broken_rows: Count = Field(0, description="Rows that are repeated, or that other tables do not bear out")
    max_damaged_files: Count = Field(0, description="Files that are changed, lost, unreadable or in no commit")
    situations: Annotated[
        dict[str, Annotated[SituationLimits, BeforeValidator(plain_keys)]], BeforeValidator(_by_name)
    ] = Field({}, max_length=MAX_SITUATIONS)


def overridden(thresholds: Thresholds, settings: Iterable[str]) -> Thresholds:
    """With settings such as `min_stratum_segments=20`, `require_all=skill,branch` or `situations.hurt.where=h.sql`."""
    for setting in settings:
        name, sign, value = (part.strip() for part in setting.partition("="))
        tables = thresholds.model_dump()
        if name.partition(".")[0] == SITUATIONS:
            _set_limit(tables[SITUATIONS], name, value)
        elif name in Thresholds.model_fields:
            is_list = name == "require_all" and sign
            tables[name] = [part.strip() for part in value.split(",") if part] if is_list else value
        else:
            raise unknown_name("threshold", name, Thresholds.model_fields.keys() - {SITUATIONS})
        try:
            thresholds = Thresholds.model_validate(tables, context={"locate": Path})
        except ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ").rstrip(".")
            raise InputError(f"Bad threshold {setting!r}: {cause}. Write {name}=VALUE.") from None
    for name in (name for name, limits in thresholds.situations.items() if limits.where is None):
        known = [each for each, limits in thresholds.situations.items() if limits.where]
        advice = f"To add it, give --threshold {SITUATIONS}.{name}.where=FILE.sql"
        raise InputError(f"{unknown_name('situation', name, known)} {advice}")
    return thresholds


def _set_limit(situations: dict[str, Any], name: str, value: str) -> None:
    parts = name.split(".")[1:]
    if len(parts) != 2 and parts[1:-1] != ["min_split_segments"]:
        raise InputError(f"Bad threshold {name!r}. Write one such as {SITUATIONS}.NAME.min_segments=400.")
    situation, key, *split = parts
    if key not in SituationLimits.model_fields:
        raise unknown_name("key of a situation", key, SituationLimits.model_fields)
    limits = situations.setdefault(plain_name(situation), {})
    limits[key] = limits.get(key, {}) | {split[0]: value} if split else value
