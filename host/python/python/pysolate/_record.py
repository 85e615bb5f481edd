"""Plain data with attributes."""

from typing import Any


class Record(dict[str, Any]):
    """A dict whose keys are also attributes. One that its class declares is `None` if the key is missing."""

    def __getattr__(self, name: str) -> Any:
        if name in self or name in getattr(type(self), "__annotations__", ()):
            return self.get(name)
        raise AttributeError(f"{type(self).__name__} has no {name!r}; it has {', '.join(self)}")
