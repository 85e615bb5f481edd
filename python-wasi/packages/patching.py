"""Edits to a package's source. Each must apply, so that a new version cannot silently lose one."""

import glob
import re
from pathlib import Path

from steps import BuildError


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root

    def write(self, file: str, text: str) -> None:
        (self.root / file).write_text(text, encoding="utf-8")

    def configure(self, template: str, **values: object) -> None:
        """Fills in `NAME.in` as Autoconf and CMake do. What has no value is left undefined."""
        text = (self.root / template).read_text(encoding="utf-8")
        text = re.sub(r"#cmakedefine (\w+).*", lambda line: f"#define {line[1]} 1" if line[1] in values else "", text)
        self.write(template.removesuffix(".in"), re.sub(r"@(\w+)@", lambda name: str(values.get(name[1], "")), text))

    def move(self, folder: str, pattern: str, target: str) -> None:
        for file in sorted((self.root / folder).glob(pattern)):
            moved = self.root / target / file.relative_to(self.root / folder)
            moved.parent.mkdir(parents=True, exist_ok=True)
            file.rename(moved)

    def hide_paths(self, config: str) -> None:
        """A package's `show_config` would tell a program where the Host keeps its files."""
        self.substitute(config, r'("(?:path|commands)": )r?".*"', r'\1""')

    def add_parameter(self, files: str, functions: str) -> None:
        """Python passes one more argument than these methods and getters declare, which traps in WebAssembly."""
        for name in functions.split():
            self.substitute_in([files], rf"(\b{name} ?\([\w ]+\* ?self ?)\)", r"\1, void *unused)")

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
