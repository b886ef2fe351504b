"""A situation in a recipe: `where = "file.sql"` or `where = { sql = "…" }`. Loading turns the first into the second."""

import os
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from ...engine_bridge.errors import InputError, one_line
from .query import MAX_QUERY_BYTES, Situation, read_situation


class RecipeQuery(BaseModel):
    """A file is read only if validation's context gives `locate`, so a dataset's stored recipe can name none."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sql: str = Field(min_length=1, max_length=MAX_QUERY_BYTES)
    file: str | None = Field(None, max_length=255)
    """The name of the file that it came from. It is only for messages."""

    @property
    def situation(self) -> Situation:
        return Situation(self.sql, one_line(self.file)) if self.file else Situation(self.sql)

    @model_validator(mode="before")
    @classmethod
    def _read_file(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, Mapping | RecipeQuery):
            return given
        if not (isinstance(given, str) and info.context and given.strip().lower().endswith(".sql")):
            raise ValueError('give a file, as in "knocked.sql", or the query itself, as in { sql = "SELECT ..." }')
        path = info.context["locate"](given)
        try:
            return {"sql": read_situation(path).sql, "file": os.path.basename(path)}
        except InputError as error:
            raise ValueError(str(error)) from None

    @field_validator("sql", mode="before")
    @classmethod
    def _as_in_a_file(cls, sql: Any) -> Any:
        return sql.replace("\r\n", "\n").rstrip() if isinstance(sql, str) else sql
