"""Gives plain data for the types that tools commonly return."""

import dataclasses
import datetime
import enum
from typing import Any

import pydantic
import pydantic_core


def simplify(value: Any) -> Any:
    """The value one step nearer to plain data, or else `NotImplemented`. The caller goes on with its parts."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, set | frozenset):
        try:
            return sorted(value)
        except TypeError:
            return list(value)
    if isinstance(value, pydantic.BaseModel):
        return value.model_dump(by_alias=True)
    if pydantic.dataclasses.is_pydantic_dataclass(type(value)):
        return pydantic.TypeAdapter(type(value)).dump_python(value, by_alias=True)
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if type(value).__module__ == "numpy" and hasattr(value, "dtype"):
        # As Python objects, the finer times would become bare integers.
        return (value.astype(str) if value.dtype.kind in "mM" else value).tolist()
    try:
        return pydantic_core.to_jsonable_python(value)
    except pydantic_core.PydanticSerializationError:
        return NotImplemented
