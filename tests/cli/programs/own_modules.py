import importlib
import os
import sys
import tempfile
from pathlib import Path

folder = Path(tempfile.mkdtemp())
for name in ("statistics.py", "csv.py", "html/__init__.py", "html/parser.py", "os.py"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text("MINE = True")
(folder / "textwrap").mkdir()
sys.path.insert(0, str(folder))

import html.parser
import statistics
import textwrap

print([hasattr(it, "MINE") for it in (statistics, html.parser, importlib.import_module("csv"), textwrap, __import__("os"))])
