"""Edits to a package's source. Each must apply, so that a new version cannot silently lose one."""

import glob
import re
from pathlib import Path

from steps import BuildError


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root

    def replace(self, file: str, old: str, new: str) -> None:
        self.substitute(file, re.escape(old), new.replace("\\", r"\\"))

    def substitute(self, file: str, pattern: str, replacement: str) -> None:
        self.substitute_in([glob.escape(file)], pattern, replacement)

    def substitute_in(self, globs: list[str], pattern: str, replacement: str) -> None:
        """At least one of the files must have the pattern."""
        applied = False
        for path in (path for files in globs for path in self.root.glob(files)):
            text, count = re.subn(pattern, replacement, path.read_text(encoding="utf-8"))
            if count:
                path.write_text(text, encoding="utf-8")
                applied = True
        if not applied:
            raise BuildError(f"{' '.join(globs)} no longer has {pattern!r}; update the recipe for this version")
