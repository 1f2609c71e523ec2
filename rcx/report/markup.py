"""Tables as CSV, Markdown, LaTeX or a web page, in which users' text stays text."""

import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from html import escape

from rcx.report.tables import TextTable
from rcx.report.text import Number
from rcx.store import sheets

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$@]|:(?=//)")
_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    # Braces, because [ and * are arguments after \\, and the others form ligatures.
    | {letter: f"{{{letter}}}" for letter in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "…": r"\ldots{}",
    }
)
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
img { max-width: 100%; zoom: .73; }
"""


def csv(table: TextTable) -> str:
    """Numbers keep every digit, and a missing one is an empty cell."""

    def cell(text: str) -> str:
        if isinstance(text, Number):
            return "" if text.value is None else repr(text.value)
        return sheets.cell(_one_line(text))

    return "\n".join(",".join(map(cell, row)) for row in [table.header, *_unindented(table)])


def markdown(table: TextTable) -> str:
    """A pipe table, then its note."""

    def escaped(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))

    rule = ["---" if n < table.text_columns else "---:" for n in range(len(table.header))]
    header, *rows = (map(escaped, row) for row in [table.header, *_unindented(table)])
    lines = [f"| {' | '.join(row)} |" for row in [header, rule, *rows]]
    return "\n".join(lines + (["", escaped(table.note)] if table.note else []))


def latex(table: TextTable) -> str:
    """A `tabular` for the booktabs package. The note follows as a comment, for the caption."""

    def cell(text: str) -> str:
        if isinstance(text, Number) and text.value is not None:
            digits = re.sub(r"e(-?\d+)", r" \\times 10^{\1}", text).replace("at least", r"\geq")
            return "$" + digits.replace(",", "{,}").replace("%", r"\%") + "$"
        escaped = _one_line(text).translate(_LATEX)
        return r"\quad " * text.startswith(" ") + re.sub("-(?=-)", "-{}", escaped)

    columns = ("l" * table.text_columns).ljust(len(table.header), "r")
    header, *rows = (" & ".join(map(cell, row)) + r" \\" for row in [table.header, *table.rows])
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows]
    note = [f"% {_one_line(table.note)}"] if table.note else []
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", *note])


def html(table: TextTable) -> str:
    kinds = ["text" if n < table.text_columns else "number" for n in range(len(table.header))]
    lines = []
    for tag, row in [("th", table.header), *(("td", row) for row in table.rows)]:
        cells = (f'<{tag} class="{kinds[n]}">{escape(cell)}</{tag}>' for n, cell in enumerate(row))
        lines += ['<tr class="aside">' if row[0].startswith(" ") else "<tr>", *cells, "</tr>\n"]
    return f'<table>\n{"".join(lines)}</table><p class="note">{escape(table.note)}</p>'


def page(title: str, sections: Mapping[str, TextTable | bytes], warning: str = "") -> str:
    """A heading for each table or PNG image, and no script or link, so that it can be mailed."""
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n<h1>{escape(title)}</h1>",
        f'<p class="warning">{escape(warning)}</p>' if warning else "",
    ]
    for name, content in sections.items():
        parts.append(f"<h2>{escape(name.replace('_', ' ').capitalize())}</h2>")
        if isinstance(content, TextTable):
            parts.append(f"<section>{html(content)}</section>")
        else:
            source = f"data:image/png;base64,{b64encode(content).decode()}"
            parts.append(f'<img alt="{escape(name)}" src="{source}">')
    return "\n".join([*parts, "</html>\n"])


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text).strip()


def _unindented(table: TextTable) -> Iterator[list[str]]:
    """The rows, an indented one with the label of the row that it qualifies."""
    parent = ""
    for label, *cells in table.rows:
        parent = parent if label.startswith(" ") else label
        yield [f"{parent}, {label.strip()}" if label.startswith(" ") else label, *cells]
