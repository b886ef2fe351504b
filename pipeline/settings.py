"""Checked settings for models, their training and the environments: presets by name, with overrides."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from ..engine_bridge.errors import InputError, unknown_name
from ..engine_bridge.written_numbers import read_counts


class Settings(BaseModel):
    """A group of settings. A field that holds another group is a table in the file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _counts_as_written(cls, value: Any, field: ValidationInfo) -> Any:
        return read_counts(value, cls.model_fields[field.field_name or ""].annotation)


Group = TypeVar("Group", bound=Settings)


def choose_preset(presets: Mapping[str, Group], name: str, changes: Mapping[str, Any], source: str) -> Group:
    if name not in presets:
        raise unknown_name("preset", name, presets)
    return overridden(presets[name], changes, source)


def overridden(settings: Group, changes: Mapping[str, Any], source: str = "the settings") -> Group:
    """A checked copy with these changes, which are nested as the settings are."""
    return parsed(type(settings), _merged(settings, changes, ""), source)


def parsed(group: type[Group], values: Mapping[str, Any], source: str) -> Group:
    try:
        return group.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the settings"
        raise InputError(f"In {source}, {place} is wrong: {first['msg'].removeprefix('Value error, ')}.") from None


def _merged(settings: Settings, changes: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    values = dict(settings)
    for name, change in changes.items():
        if name not in values:
            raise unknown_name("setting", prefix + name, [prefix + known for known in values])
        is_table = isinstance(values[name], Settings) and isinstance(change, Mapping)
        values[name] = _merged(values[name], change, f"{prefix}{name}.") if is_table else change
    return values
