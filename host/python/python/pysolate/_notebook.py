"""Shows a program's outputs in a notebook. They are untrusted, so none of them can run a script or make a request."""

import base64
import html
from typing import Any

IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml")
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
FRAME_STYLE = "width: 100%; height: 20em; border: 0; resize: vertical; background: white"


def page(summary: str, outputs: list[dict[str, Any]]) -> str:
    return "\n".join([f"<pre>{html.escape(summary)}</pre>", *map(_element, outputs)])


def _element(output: dict[str, Any]) -> str:
    text = html.escape(output.get("text/plain") or f"<{', '.join(output)}>")
    for kind in IMAGES:
        if data := output.get(kind):
            encoded = base64.b64encode(data.encode() if isinstance(data, str) else data).decode()
            return f'<div><img src="data:{kind};base64,{encoded}" alt="{text}"></div>'
    if "text/html" in output:
        # A frame may go to another address unless the frame around it forbids that.
        return _frame(_frame(output["text/html"], "position: fixed; inset: 0; width: 100%; height: 100%; border: 0"))
    return f"<pre>{text}</pre>"


def _frame(contents: str, style: str = FRAME_STYLE) -> str:
    document = f'<!doctype html><meta http-equiv="Content-Security-Policy" content="{POLICY}">{contents}'
    return f'<iframe sandbox="" style="{style}" srcdoc="{html.escape(document)}"></iframe>'
