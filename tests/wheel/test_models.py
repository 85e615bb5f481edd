"""Tools that take and return models, dataclasses, dates and their like."""

import dataclasses
import enum
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Annotated
from uuid import UUID

import numpy
import pytest
from pydantic import BaseModel, Field, SecretStr, field_validator
from support import runtime, value


class Size(enum.Enum):
    LARGE = "L"


@dataclasses.dataclass
class Line:
    size: Size
    price: Decimal


class Order(BaseModel):
    id: UUID
    day: date
    lines: list[Line]
    tags: set[str] = set()
    label: bytes = b""

    @field_validator("day")
    @classmethod
    def on_a_weekday(cls, day):
        if day.weekday() > 4:
            raise ValueError("the shop is closed")
        return day


ORDER = {"id": str(UUID(int=1)), "day": "2026-01-02", "lines": [{"size": "L", "price": "0.10"}]}


def test_a_model_arrives_whole_and_returns_as_plain_data():
    def delay(order: Order, by: timedelta) -> Order:
        assert order.lines == [Line(Size.LARGE, Decimal("0.10"))]
        return order.model_copy(update={"day": order.day + by})

    tools = runtime(delay)
    program = "import datetime\ndelay({**inputs, 'tags': {'b', 'a'}, 'label': b'\\xff'}, datetime.timedelta(3))"
    assert value(tools.run(program, inputs=ORDER)) == {
        **ORDER,
        "day": "2026-01-05",
        "tags": ["a", "b"],
        "label": b"\xff",
    }
    assert "def delay(order: Order, by: str) -> Order" in tools.stubs()


def test_a_result_needs_no_annotation():
    def give():
        return [
            Line(Size.LARGE, Decimal(1)),
            datetime(2026, 1, 2),
            {3, 2},
            numpy.int8(1),
            numpy.ones(1),
            SecretStr("s"),
        ]

    assert value(runtime(give).run("give()")) == [
        {"size": "L", "price": "1"},
        "2026-01-02T00:00:00",
        [2, 3],
        1,
        [1.0],
        "*" * 10,
    ]


def test_a_result_shows_only_the_fields_of_its_annotation():
    class User(BaseModel):
        name: str

    class Stored(User):
        password: str

    def user() -> User:
        return Stored(name="ada", password="hunter2")

    assert value(runtime(user).run("user()")) == {"name": "ada"}


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("count=101", "at most 100"),
        ("count=3", "multiple of 2"),
        ("code='é!'", "pattern"),
        ("order={**inputs, 'day': '2026-01-03'}", "the shop is closed"),
        ("order={**inputs, 'id': 'x'}", "order.id"),
        ("order={**inputs, 'lines': [{'size': 'S', 'price': 1}]}", "size"),
    ],
)
def test_constraints_raise_type_error_before_the_function_runs(arguments, problem):
    seen = []

    def take(
        count: Annotated[int, Field(le=100, multiple_of=2)] = 2,
        code: str = Field("a", pattern=r"^\w+$"),
        order: Order | None = None,
        json: Iterable[int] = Field(default_factory=list),  # noqa: B008
    ):
        seen.append((count, code, order, json))

    tools = runtime(take)
    result = tools.run(f"take({arguments})", inputs=ORDER)
    assert (result.error.type, seen) == ("TypeError", []) and problem in result.error.message
    assert not any(call.effect for call in result.calls)
    value(tools.run("take(); take(code='é', json=[1])"))
    assert seen == [(2, "a", None, []), (2, "é", None, [1])]
