# Checks what looks at the running program: inspect, logging's caller, warnings, tracers, profilers and pkgutil.
import cProfile
import dataclasses
import inspect
import json
import logging
import pkgutil
import pstats
import sys
import warnings
from types import FrameType
from typing import Any


@dataclasses.dataclass(slots=True)
class Point:
    x: int = 0


def work() -> int:
    return 1


def tracer(frame: FrameType, event: str, arg: object) -> Any:
    print(frame.f_code.co_name, event, end="; ")
    return tracer


print(inspect.getsource(Point), inspect.getsource(json.loads)[:9], len(inspect.stack()))
logging.basicConfig(stream=sys.stdout, format="%(levelname)s %(funcName)s:%(lineno)d %(threadName)s %(message)s")
logging.warning("%s", Point())
with warnings.catch_warnings(record=True) as caught:
    warnings.warn("careful", stacklevel=1)
print(caught[0].message, caught[0].lineno)
sys.settrace(tracer)
work()
sys.settrace(None)
with cProfile.Profile() as profile:
    work()
print(pstats.Stats(profile).get_stats_profile().func_profiles["work"].ncalls)
print([module.name for module in pkgutil.iter_modules(json.__path__)])
