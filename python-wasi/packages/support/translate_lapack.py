"""Translates LAPACK to C with f2c, among its recipe's sources.

Usage: translate_lapack.py ZIG

A call with the wrong signature traps in WebAssembly. So each routine is exported as C code declares it: a subroutine
returns nothing, and no string has its length passed.
"""

import itertools
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

FILES = "SRC/*.f BLAS/SRC/*.f INSTALL/[sd]lamch.f INSTALL/[sd]roundup_lwork.f INSTALL/ilaver.f"
# The newer drivers, which neither numpy nor scipy offers, and what only they call.
LEFT_OUT = re.compile(
    r"xerbla|^.la_|rfsx|svxx|2stage|2st_|_[hs][ey]2|_aa|_rk|_rook|_3x?$|laqz|gg(es|ev|hd|svd|svp)3|svd[xq]|tsqr|hr_col"
    r"|trsyl3|p[23]rk|^[cz]gejsv|^.ge(m?lq|m?qr|tsls)$|swlq"
)
# What Fortran 90 can ask of a type: for single precision, and for double.
INQUIRIES = {
    "DIGITS": ("24", "53"),
    "EPSILON": ("1.1920928955078125E-7", "2.220446049250313D-16"),
    "HUGE": ("3.4028234663852886E38", "1.7976931348623157D308"),
    "MAXEXPONENT": ("128", "1024"),
    "MINEXPONENT": ("(-125)", "(-1021)"),
    "RADIX": ("2", "2"),
    "TINY": ("1.1754943508222875E-38", "2.2250738585072014D-308"),
}
TO_FORTRAN_77 = {
    r"^ *(INTRINSIC|IMPLICIT +NONE).*|, *INTENT\(IN\) *::|\bRECURSIVE ": "",
    r"END SUBROUTINE.*": "END",
    r"^ +(\w?WORK)\((\d+):(\d+)\) = (.*)": r"""      DO ISECTION = \2, \3
      \1(ISECTION) = \4
      END DO""",
    r"WORK\( \(N\+J\):\(2\*N\) \)": "WORK( N+J:2*N )",
    r"^ +(\w+) = MAXLOC\( WORK\( (\S+):(\S+) \), 1 \)": r"""      \1 = 1
      DO ISECTION = \2, \3
      IF (WORK(ISECTION) .GT. WORK(\2+\1-1)) \1 = ISECTION-(\2)+1
      END DO""",
}


def with_gotos(statements: Iterable[str]) -> Iterator[str]:
    """Replaces EXIT and CYCLE."""
    loops: list[tuple[str, int]] = []
    labels = itertools.count(90000, 2)
    for statement in statements:
        label, text = statement[:5].strip(), statement[6:].strip()
        if loop := re.match(r"DO +(\d*)", text):
            loops.append((loop[1], next(labels)))
        if jump := re.search(r"\b(CYCLE|EXIT)$", statement):
            statement = f"{statement[: jump.start()]}GO TO {loops[-1][1] + (jump[1] == 'EXIT')}"
        if re.fullmatch(r"END *DO", text) or (label and loops and label == loops[-1][0]):
            again = loops.pop()[1]
            yield from (f"{again} CONTINUE", statement, f"{again + 1} CONTINUE")
        else:
            yield statement


def as_fortran_77(file: Path) -> str:
    text = re.sub(r"(?m)^([*Cc].*| *(!.*)?)\n", "", file.read_text(encoding="utf-8")).upper()
    text, is_double = re.sub(r"\n {5}[^ 0]", "", text), file.name[0] in "dz"
    for pattern, replacement in TO_FORTRAN_77.items():
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    text = re.sub(rf"\b({'|'.join(INQUIRIES)})\([^()]*\)", lambda it: INQUIRIES[it[1]][is_double], text)
    if is_double:
        text = re.sub(r"\bAIMAG\b", "DIMAG", text)
    # f2c refuses a routine that calls itself.
    text = re.sub(rf"(?m)^( +(CALL|EXTERNAL)\b.*\b{file.stem.upper()})\b", r"\1AGAIN", text)
    return "\n".join([*with_gotos(text.splitlines()), ""])


def exported(definition: re.Match[str]) -> str:
    result, name, parameters = definition.groups()
    names = [f"p{at}" for at, it in enumerate(parameters.split(",")) if "ftnlen" not in it]
    declared = ", ".join(f"void *{it}" for it in names)
    lengths = parameters.count("ftnlen")
    return f"""{result} {name}({declared}{", int" * lengths});
        __attribute__((export_name("{name}"))) {result} exported_{name}({declared})
        {{ return {name}({", ".join(names + ["1"] * lengths)}); }}
    """


def compile_f2c(zig: str) -> Path:
    folder = Path("f2c/src")
    tokens = enumerate((folder / "tokens").read_text().split(), start=1)
    (folder / "tokdefs.h").write_text("".join(f"#define {token} {number}\n" for number, token in tokens))
    (folder / "sysdep.hd").touch()
    files = [file for file in folder.glob("*.c") if file.stem not in ("malloc", "memset", "sysdeptest", "xsum")]
    subprocess.check_call([zig, "cc", "-std=gnu99", "-w", "-fno-sanitize=undefined", *files, "-o", folder / "f2c"])
    return (folder / "f2c").absolute()


def main(zig: str) -> None:
    f2c, exports = compile_f2c(zig), ['#include "f2c.h"\n']
    for file in (file for pattern in FILES.split() for file in sorted(Path("lapack").glob(pattern))):
        if not LEFT_OUT.search(file.stem):
            translating = [str(f2c), "-A", "-R", "-a", "-f", "-w"]
            done = subprocess.run(translating, input=as_fortran_77(file), capture_output=True, text=True)
            if done.returncode != 0:
                sys.exit(f"f2c cannot translate {file}: {done.stderr}")
            code = re.sub(r"/\* Subroutine \*/ int|/\* (Double )?Complex \*/ VOID", "void", done.stdout)
            file.with_suffix(".c").write_text(code := code.replace("again_", "_"))
            exports += map(exported, re.finditer(r"(?m)^(\w+) (\w+)\(([^)]*)\)", code))
    Path("support/exports.c").write_text("".join(exports))


if __name__ == "__main__":
    main(sys.argv[1])
