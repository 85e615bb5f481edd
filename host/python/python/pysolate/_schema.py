"""Has pydantic read a function's annotations: for the JSON Schema of its stub, and to check and convert its values.

Invariant: an argument reaches the function with the type that its annotation names, or the call or tool is refused.
"""

import functools
from collections.abc import Callable, Iterator
from inspect import Parameter
from typing import Annotated, Any

import pydantic
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticUndefined

from . import _native
from ._annotations import Resolver
from ._errors import InvalidArguments

Schema = dict[str, Any]


class NotPlain(Exception):
    """No plain value has the type of this parameter."""


class Dialect(GenerateJsonSchema):
    """The Host knows bytes. It would read a pattern as ECMA's, so those are left to pydantic."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default", "skipped-discriminator"}

    def bytes_schema(self, schema: Any) -> Schema:
        return {"type": "bytes"}

    def str_schema(self, schema: Any) -> Schema:
        return {keyword: it for keyword, it in super().str_schema(schema).items() if keyword != "pattern"}

    def decimal_schema(self, schema: Any) -> Schema:
        return {"type": ["string", "number"] if self.mode == "validation" else "string"}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        return value


class Parameters:
    """A function's parameters, as the fields of a model. They are numbered, since a model reserves some names."""

    def __init__(self, params: list[Parameter], scope: dict[str, Any]) -> None:
        resolver = Resolver()
        fields = {f"p{at}": _field(param, resolver.resolve(param.annotation, scope)) for at, param in enumerate(params)}
        self._params = dict(zip(fields, params, strict=True))
        try:
            self._model, self.schema = _model(fields)
        except (pydantic.PydanticUserError, NameError):
            raise NotPlain(next(self._params[key] for key in fields if not _is_usable(key, fields[key]))) from None
        # What the function would not fill in by itself.
        self._filled = {key for key, param in self._params.items() if isinstance(param.default, FieldInfo)}
        self._filled |= {key for key, param in self._params.items() if param.default is param.empty}
        self.required = {self._params[key].name for key in self._filled if self._model.model_fields[key].is_required()}
        for key, param in self._params.items():
            if key not in self._filled:
                own = self.schema["properties"][param.name]
                own.pop("default", None)
                own.update(_default(param.default))

    def convert(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            # Plain data can be no instance, so nothing would pass a strict check.
            checked = self._model.model_validate(arguments, strict=False)
        except pydantic.ValidationError as error:
            raise InvalidArguments.of(error) from None
        given = self._params.items()
        return {it.name: getattr(checked, key) for key, it in given if it.name in arguments or key in self._filled}


def _field(param: Parameter, annotation: Any) -> tuple[Any, Any]:
    named: Any = pydantic.Field(validation_alias=param.name)
    if isinstance(param.default, FieldInfo):
        return Annotated[annotation, param.default, named], PydanticUndefined
    return Annotated[annotation, named], PydanticUndefined if param.default is param.empty else None


def _model(fields: dict[str, Any]) -> tuple[type[pydantic.BaseModel], Schema]:
    model = pydantic.create_model("Arguments", __config__=pydantic.ConfigDict(extra="forbid"), **fields)
    return model, model.model_json_schema(schema_generator=Dialect)


def _is_usable(key: str, field: tuple[Any, Any]) -> bool:
    try:
        _model({key: field})
    except (pydantic.PydanticUserError, NameError):
        return False
    return True


def _default(value: Any) -> Schema:
    if isinstance(value, Iterator):
        return {}
    try:
        _native.check_value(value)
    except (TypeError, ValueError):
        return {}
    return {"default": value}


def results(annotation: Any, scope: dict[str, Any]) -> tuple[Schema, Callable[[Any], Any] | None]:
    """The schema of a function's results and, if it names a model, what leaves out the fields that the model lacks."""
    resolver = Resolver()
    try:
        adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(resolver.resolve(annotation, scope))
        schema = adapter.json_schema(mode="serialization", schema_generator=Dialect)
    except (pydantic.PydanticUserError, NameError):
        return {}, None
    if "properties" in schema and "title" in schema:
        # A stub names a type by the reference to it.
        schema = {"$ref": f"#/$defs/{schema['title']}", "$defs": {**schema.pop("$defs", {}), schema["title"]: schema}}
    dump = functools.partial(adapter.dump_python, by_alias=True, warnings=False)
    return schema, dump if resolver.has_models else None
