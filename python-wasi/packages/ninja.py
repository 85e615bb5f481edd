"""Plans a build from lists of files, for sources whose own build is not Meson's."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

import cross
from recipe import Objects
from steps import BuildError


def _escaped(path: Path | str) -> str:
    return str(path).replace("$", "$$").replace(" ", "$ ").replace(":", "$:")


class Plan:
    def __init__(self, zig: Path, sysroot: Path) -> None:
        self.zig, self.sysroot = zig, sysroot
        self._lines = ["rule run", "  command = $line", "  description = $out"]
        self._objects: dict[Objects, list[str]] = {}
        self._count = 0

    def step(self, output: Path | str, inputs: Iterable[Path | str], *command: Path | str) -> None:
        line = shlex.join(map(str, command)).replace("$", "$$")
        self._lines += [f"build {_escaped(output)}: run {' '.join(map(_escaped, inputs))}", f"  line = {line}"]

    def compile(self, root: Path, objects: Objects) -> list[str]:
        """The folders that the flags name are within `root`, too."""
        if objects not in self._objects:
            files: set[Path] = set()
            for pattern in objects.files.split():
                if not (found := set((root / objects.folder).glob(pattern.lstrip("!")))):
                    raise BuildError(f"{objects.folder} no longer has {pattern}; update the recipe for this version")
                files = files - found if pattern.startswith("!") else files | found
            self._objects[objects] = [self._compile(root, file, objects.flags) for file in sorted(files)]
        return self._objects[objects]

    def _compile(self, root: Path, file: Path, flags: str) -> str:
        self._count += 1
        output = f"{self._count}-{file.stem}.o"
        clang = cross.clang(self.zig, self.sysroot, "c" if file.suffix == ".c" else "c++")
        # `__FILE__` would tell a program where the Host keeps its files.
        defaults = ["-O2", "-DNDEBUG", "-w", f"-ffile-prefix-map={root}/="]
        given = [f"-I{root / flag[2:]}" if flag.startswith("-I") else flag for flag in flags.split()]
        self.step(output, [file], *clang, *defaults, *given, "-c", file, "-o", output)
        return output

    def output(self, root: Path, output: str, parts: Sequence[Objects | str]) -> None:
        inputs = [
            file
            for part in parts
            for file in ([str(root / part)] if isinstance(part, str) else self.compile(root, part))
        ]
        if output.endswith(".a"):
            self.step(output, inputs, self.zig, "ar", "rcs", output, *inputs)
        else:
            self.step(output, inputs, *cross.linker(self.zig, self.sysroot, output, inputs))

    def write(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        (folder / "build.ninja").write_text("\n".join([*self._lines, ""]))
