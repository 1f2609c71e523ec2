"""Tables as CSV, Markdown or LaTeX, in which users' text stays text."""

import re
from collections.abc import Iterator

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


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text).strip()


def _unindented(table: TextTable) -> Iterator[list[str]]:
    """The rows, an indented one with the label of the row that it qualifies."""
    parent = ""
    for label, *cells in table.rows:
        parent = parent if label.startswith(" ") else label
        yield [f"{parent}, {label.strip()}" if label.startswith(" ") else label, *cells]
