"""`display`, which follows Jupyter's protocol. It is a builtin, so a tool or a variable of that name comes first."""

import base64
import builtins
import marshal
import re
import sys
from typing import Any

from wit_world.imports import process

from _pysolate import shutdown, values

METHODS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "application/pdf": "_repr_pdf_",
    "application/json": "_repr_json_",
}
SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def display(*objects: Any, raw: bool = False, metadata: object = None) -> None:
    """Shows each object in all the forms that it has. With `raw`, each is a dict from MIME types to data."""
    for thing in objects:
        if not raw and _has(thing, "_ipython_display_"):
            thing._ipython_display_()
            continue
        bundle = thing if raw else _forms(thing)
        if not isinstance(bundle, dict) or not all(isinstance(kind, str) for kind in bundle):
            raise TypeError("display(..., raw=True) takes dicts such as {'text/html': '<b>7</b>'}")
        plain = {}
        for kind, data in bundle.items():
            plain[str.__str__(kind)] = _plain(kind, data)
        shutdown.flush(sys.stdout)
        if not process.display(marshal.dumps(plain, 2)):
            raise ValueError(f"cannot display {list(plain)!r:.200}; give text, bytes or JSON data under MIME types")


def _has(thing: object, method: str) -> bool:
    """A mock or a proxy has every attribute, but its class does not."""
    return callable(getattr(type(thing), method, None))


def _forms(thing: Any) -> dict[str, Any]:
    # This is how an MCP server's tool gives an image.
    image = thing.get("data") if type(thing) is dict and thing.get("type") == "image" else thing
    if isinstance(image, (bytes, bytearray)):
        for kind, signature in SIGNATURES.items():
            if re.match(signature, image, re.DOTALL):
                return {"text/plain": f"<{kind}, {len(image)} bytes>", kind: image}
    bundle = _ask(thing, "_repr_mimebundle_", include=None, exclude=None)
    forms = {"text/plain": None, **(bundle if isinstance(bundle, dict) else {})}
    if forms["text/plain"] is None:
        forms["text/plain"] = repr(thing)
    for kind, method in METHODS.items():
        if kind not in forms and (data := _ask(thing, method)) is not None:
            forms[kind] = data
    return forms


def _ask(thing: object, method: str, **keywords: object) -> Any:
    """As in a notebook, a form that fails is reported and does not cost the others."""
    try:
        data = getattr(thing, method)(**keywords) if _has(thing, method) else None
    except NotImplementedError:
        return None
    except Exception as error:
        print(f"display: {type(thing).__name__}.{method} raised {error!r}", file=sys.stderr)
        return None
    # The second of a pair is metadata.
    return data[0] if type(data) is tuple and len(data) == 2 else data


def _plain(kind: str, data: Any) -> Any:
    if isinstance(data, str) and (kind in SIGNATURES or kind == "application/pdf"):
        return base64.b64decode(data)
    if isinstance(data, (bytes, bytearray, memoryview)):
        return bytes(data).decode() if kind.startswith("text/") or kind.endswith("+xml") else bytes(data)
    return values.Result().copy(data)


def install() -> None:
    display.__module__ = "builtins"
    vars(builtins)["display"] = display
