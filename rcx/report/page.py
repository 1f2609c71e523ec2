"""One web page that holds everything it shows, so that it can be mailed or archived."""

from base64 import b64encode
from collections.abc import Mapping
from html import escape

from matplotlib.figure import Figure

from rcx.report import style
from rcx.report.tables import TextTable

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; border-bottom: 1px solid #ddd; }
section { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .15rem 1.4rem .15rem 0; text-align: left; vertical-align: top; }
th { border-bottom: 1px solid #999; }
.number { text-align: right; white-space: nowrap; }
.aside, .note { color: #6b6b6b; }
.aside td:first-child { padding-left: 1rem; }
.warning { border-left: 4px solid #d55e00; background: #fdf1e8; padding: .5rem 1rem; }
img { max-width: 100%; }
"""


def page(title: str, sections: Mapping[str, TextTable | Figure], warning: str = "") -> str:
    """HTML with a heading for each table or figure, and no script or link."""
    parts = [f"<h1>{escape(title)}</h1>"]
    if warning:
        parts.append(f'<p class="warning">{escape(warning)}</p>')
    for name, content in sections.items():
        body = _table(content) if isinstance(content, TextTable) else _image(name, content)
        heading = escape(name.replace("_", " ").capitalize())
        parts.append(f"<h2>{heading}</h2>\n<section>{body}</section>")
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>",
            *parts,
            "</html>\n",
        ]
    )


def _table(grid: TextTable) -> str:
    kinds = ["text" if n < grid.text_columns else "number" for n in range(len(grid.header))]
    lines = []
    for tag, row in [("th", grid.header), *(("td", row) for row in grid.rows)]:
        cells = (
            f'<{tag} class="{kind}">{escape(cell)}</{tag}>'
            for kind, cell in zip(kinds, row, strict=True)
        )
        opening = '<tr class="aside">' if row[0].startswith(" ") else "<tr>"
        lines.append(f"{opening}{''.join(cells)}</tr>\n")
    note = f'<p class="note">{escape(grid.note)}</p>' if grid.note else ""
    return f"<table>\n{''.join(lines)}</table>{note}"


def _image(name: str, figure: Figure) -> str:
    data = b64encode(style.render(figure, "png")).decode()
    width = round(110 * figure.get_figwidth())
    return f'<img alt="{escape(name)}" width="{width}" src="data:image/png;base64,{data}">'
