"""Edits to a package's source. Each must apply, so that a new version cannot silently lose one."""

import re
from pathlib import Path

from steps import BuildError


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root

    def replace(self, file: str, old: str, new: str) -> None:
        self.substitute(file, re.escape(old), new.replace("\\", r"\\"))

    def substitute(self, file: str, pattern: str, replacement: str) -> None:
        path = self.root / file
        text, count = re.subn(pattern, replacement, path.read_text(encoding="utf-8"))
        if count == 0:
            raise BuildError(f"{file} no longer has {pattern!r}; update the recipe for this version")
        path.write_text(text, encoding="utf-8")
