"""Draws the figures as one SVG file that needs nothing else: a panel of bars for each section."""

from collections.abc import Iterator
from html import escape

from report import absence, heading, summary
from sections import Table
from workers import RUNTIMES

PANEL, LABELS, BARS, LINE, MARGIN = 440, 100, 215, 22, 20
OURS, THEIRS, FAINT = "#1f6feb", "#9aa4b1", "#6b7480"


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def _panel(table: Table, runtimes: list[str]) -> Iterator[str]:
    figures = {runtime: summary(table, runtime) for runtime in runtimes}
    longest = max((figure[0] for figure in figures.values() if figure), default=0)
    yield _text(0, 14, heading(table), 'font-weight="bold"')
    for index, (runtime, figure) in enumerate(figures.items(), 1):
        top = index * LINE + 4
        yield _text(LABELS - 8, top + 12, RUNTIMES[runtime], 'text-anchor="end"')
        if figure is None:
            yield _text(LABELS, top + 12, absence(table, runtime), f'fill="{FAINT}"')
            continue
        width = max(1, BARS * figure[0] / longest) if longest > 0 else 1
        colour = OURS if runtime == "pysolate" else THEIRS
        yield f'<rect x="{LABELS}" y="{top}" width="{width:.1f}" height="15" fill="{colour}"/>'
        yield _text(LABELS + width + 6, top + 12, figure[1])


def svg(tables: list[Table]) -> str:
    runtimes = [name for name in RUNTIMES if any(name in row for table in tables for row in table.rows.values())]
    tall = (len(runtimes) + 2) * LINE
    width, height = 2 * MARGIN + min(2, len(tables)) * PANEL, 2 * MARGIN + (len(tables) + 1) // 2 * tall
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        ' font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1c2128" role="img">',
        "<title>Pysolate beside its peers</title>",
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]
    for index, table in enumerate(tables):
        x, y = MARGIN + index % 2 * PANEL, MARGIN + index // 2 * tall
        parts += [f'<g transform="translate({x} {y})">', *_panel(table, runtimes), "</g>"]
    footer = _text(MARGIN, height - MARGIN + 4, "Shorter is better. Each panel has its own scale.", f'fill="{FAINT}"')
    return "\n".join([*parts, footer, "</svg>", ""])
