"""The limits that `isoloom audit --check` holds a dataset to: a recipe's `[audit]` table."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.written_numbers import whole_number

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, le=10**9), BeforeValidator(whole_number)]
Required = Literal["skill", "branch", "event", "kind", "environment", "height"]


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


def overridden(thresholds: Thresholds, settings: Iterable[str]) -> Thresholds:
    """With settings such as `min_stratum_segments=20` or `require_all=skill,branch`."""
    for setting in settings:
        name, sign, value = (part.strip() for part in setting.partition("="))
        if name not in Thresholds.model_fields:
            raise unknown_name("threshold", name, Thresholds.model_fields)
        given = [part.strip() for part in value.split(",") if part] if name == "require_all" and sign else value
        try:
            thresholds = Thresholds.model_validate(thresholds.model_dump() | {name: given})
        except ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise InputError(f"Bad threshold {setting!r}: {cause}. Write {name}=VALUE.") from None
    return thresholds
