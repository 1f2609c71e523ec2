import csv
import io
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
from markdown_it import MarkdownIt
from records import class_record, forecast_record, scores
from rich.console import Console

from rcx.errors import ConfigError
from rcx.record import Record
from rcx.report import listing, markup, style
from rcx.report.figures import figures
from rcx.report.stored import Stored
from rcx.report.tables import TextTable, results, settings
from rcx.report.text import compact, number


def printed(table):
    console = Console(file=io.StringIO(), width=80)
    console.print(table)
    return [line.split() for line in console.file.getvalue().splitlines()]


def entry(name, nrmse, **reservoir):
    phases = {"train": scores(0.001), "closed_loop": scores(nrmse)} if nrmse else {}
    metrics = {"status": "ok" if nrmse else "diverged", "phases": phases}
    config = {"seed": 0, "data": {"seed": 7}, "reservoir": reservoir}
    return Stored(f"2027-01-01T00-00-00_{name}", config, metrics)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "-"),
        (0, "0"),
        (0.017, "0.0170"),
        (-2.5e-5, "-2.50e-5"),
        (99.99, "100"),
        (1234.5678, "1,235"),
        (3e9, "3.00e9"),
    ],
)
def test_numbers_are_short(value, text):
    assert number(value) == text


def test_settings_and_ticks_have_no_spare_digits():
    values = [0.1 + 0.2, 1e-8, 2e-10, 1e10, 1e8, 1000.0]
    assert list(map(compact, values)) == ["0.3", "1e-8", "2e-10", "1e10", "1e8", "1000"]


def test_runs_are_labelled_by_what_sets_them_apart():
    entries = [entry("a", 0.5, units=5), entry("b", 0.1, units=9, noise=0.2)]
    assert listing.labels(entries) == ["#1 units=5", "#2 units=9 noise=0.2"]


def test_each_phase_stands_above_its_baseline():
    assert printed(results(class_record()))[2:4] == [
        ["test", "90.00%", "0.900"],
        ["commonest", "class", "33.33%", "0.170"],
    ]


def test_the_widest_results_fit_80_columns_unbroken():
    record = forecast_record()
    wide = scores(1.5e-5) | {
        "rmse": 1234567,
        "mae": 1234567,
        "nrmse_at_horizon": 2e-5,
        "valid_time": 31.2,
    }
    record.metrics["phases"] = {"closed_loop": wide | {"seasonal_baseline": {"nrmse": 0.5}}}
    spread = {"nrmse": {"median": 0.2, "low": 0.1, "high": None}}
    record.metrics["seeds"] = {"count": 10, "diverged": 3, "phases": {"closed_loop": spread}}
    lines = [" ".join(words) for words in printed(results(record))]
    assert "saved model 1.50e-5 1,234,567 1,234,567 2.00e-5 31.2 90.0%" in lines
    assert {"lower quartile 0.100", "upper quartile -", "last season 0.500"} < set(lines)
    assert lines[3].startswith("closed loop 0.200")
    assert " ".join(lines).endswith("3 of 10 seeds diverged.")


def test_markup_and_escape_codes_in_settings_stay_text():
    table = settings({"data": {"targets": ["[/red]", ":smile:"], "id": "\x1b[2J"}})
    assert printed(table)[2:] == [["data.targets", "[[/red],", ":smile:]"], ["data.id", "[2J"]]


def test_runs_sort_best_first_and_those_without_the_key_last():
    entries = [entry("a", None, units=5), entry("b", 0.5, units=100), entry("c", 0.1, units=20)]

    def order(*arguments):
        return "".join(each.name[-1] for each in listing.ordered(entries, *arguments))

    assert order("date") == "abc"
    assert order("score") == order("closed_loop.nrmse") == order("r2") == "cba"
    assert order("nrmse", True) == "bca"
    assert order("units") == order("reservoir.units") == "acb"
    assert listing.runs(entries, "seed").rows[0][-1] == "0"
    with pytest.raises(ConfigError, match="Did you mean units"):
        order("unts")


def test_a_comparison_shows_only_what_differs():
    entries = [entry("a", 0.5, units=5, leak_rate=0.1), entry("b", 0.1, units=5, noise=0.2)]
    _, changed, metrics = listing.comparison(entries)
    assert changed.rows == [["reservoir.leak_rate", "0.1", "-"], ["reservoir.noise", "-", "0.2"]]
    assert metrics.rows[1:3] == [
        ["closed loop NRMSE", "0.500", "0.100"],
        ["  baseline", "1.25", "1.25"],
    ]


def seeded(name, first, low, median, high):
    run = entry(name, first)
    spread = {"closed_loop": {"nrmse": {"low": low, "median": median, "high": high}}}
    run.metrics["seeds"] = {"count": 5, "phases": spread}
    return run


def test_runs_with_seeds_are_listed_and_compared_by_their_medians():
    entries = [seeded("a", 0.1, 0.4, 0.5, 0.6), seeded("b", 0.9, 0.3, 0.4, 0.45), entry("c", 0.7)]
    assert [each.name[-1] for each in listing.ordered(entries, "closed_loop.nrmse")] == list("bac")
    assert listing.runs(entries, "date").rows[0][2:] == ["0.500", "0.400", "0.600", "1.25"]
    rows = listing.whole_comparison(entries).rows
    assert rows[0] == ["seeds", "5", "5", "1"]
    assert rows[2:4] == [
        ["closed loop NRMSE", "0.500", "0.400", "0.700"],
        ["  Q1", "0.400", "0.300", ""],
    ]
    assert "the lead of #2 over #1 is within the spread" in listing.seeds_note(entries)


@pytest.mark.parametrize(
    ("other", "close"),
    [
        (seeded("b", 0.1, 0.61, 0.7, 0.8), []),
        (seeded("b", 0.1, 0.55, 0.7, None), [1, 2]),
        (seeded("b", 0.1, 0.1, None, None), []),
        (entry("b", 0.45), [2, 1]),
        (entry("b", 0.3), []),
        (entry("b", None), []),
    ],
)
def test_a_difference_is_within_the_spread_when_the_quartiles_overlap(other, close):
    assert listing.within_spread([seeded("a", 0.1, 0.4, 0.5, 0.6), other]) == close


TEXTS = ["=1+1", 'a,"b"', "[x](http://y.z) *b* <i>|`c`&amp;", "\\input{x}_1^2 $5 & 50% #~", "a--b"]
MARKED = TextTable(["name\nin full", "x"], [[name, number(1234.5)] for name in TEXTS])


def test_csv_keeps_text_as_text_and_every_digit():
    header, *rows = csv.reader(io.StringIO(markup.csv(MARKED)))
    assert (header, rows[0]) == (["name in full", "x"], ["'=1+1", "1234.5"])
    assert [row[0] for row in rows[1:]] == TEXTS[1:]
    assert markup.csv(results(class_record())).splitlines()[2].startswith('"test, commonest class"')


def test_markdown_renders_to_the_same_text():
    parsed = MarkdownIt().enable("table").parse(markup.markdown(MARKED))
    cells = [token.children for token in parsed if token.type == "inline"]
    assert {part.type for cell in cells for part in cell} == {"text"}
    assert ["".join(part.content for part in cell) for cell in cells[2::2]] == TEXTS


def test_latex_escapes_text_and_sets_numbers_as_maths():
    rows = [[TEXTS[3], number(2.5e-5)], ["[a--b]", number(0.5, "accuracy")], [" <", number(1e4)]]
    assert markup.latex(TextTable(["*", "x"], rows, note="a\nb")).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"{*} & x \\",
        r"\midrule",
        r"\textbackslash{}input\{x\}\_1\textasciicircum{}2 \$5 \& 50\% \#\textasciitilde{}"
        r" & $2.50 \times 10^{-5}$ \\",
        r"{[}a-{}-b{]} & $50.00\%$ \\",
        r"\quad \textless{} & $10{,}000$ \\",
        r"\bottomrule",
        r"\end{tabular}",
        "% a b",
    ]


def test_a_page_is_self_contained_and_keeps_text_as_text():
    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append(tag)
            links.extend(value for key, value in attributes if key in ("src", "href"))

        def handle_data(self, data):
            words.append(data)

    tags, links, words, hostile = [], [], [], '<script>alert("売上")</script>'
    image = style.render(figures(forecast_record())["predictions"], "png")
    sections = {"settings": settings({hostile: hostile}), "predictions": image}
    Reader().feed(markup.page(hostile, sections, hostile))
    assert "script" not in tags
    assert words.count(hostile) == 5
    assert [link[:22] for link in links] == ["data:image/png;base64,"]


def test_a_lower_bound_is_a_sign_in_latex():
    table = TextTable(["phase", "valid time"], [["test", number(12, "valid_time", at_least=True)]])
    assert r"test & $\geq 12$" in markup.latex(table)


def test_a_tasks_own_metric_is_known_before_the_task_is_imported():
    script = "from rcx.report.text import number; print(number(0.03, 'wape'))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "3.0%\n"


def test_many_series_keep_a_column_for_a_plug_ins_metric():
    scores = {"nrmse": 1.0, "mase": 0.5, "own": 2.0}
    many = {"series.id": np.array(["a", "b"])}
    record = Record({"task": {"kind": "forecast"}}, {"phases": {"test": scores}}, {}, None, many)
    assert results(record).header == ["phase", "MASE", "NRMSE", "own"]


@pytest.mark.parametrize("many", [{}, {"series.id": np.array(["a", "b"])}])
def test_a_users_forecast_shows_its_valid_time_only_if_it_is_chaotic(many):
    record = forecast_record(horizon=12)
    more = dict.fromkeys(("mase", "wape", "bias", "nrmse_at_horizon", "valid_time"), 1.0)
    record.metrics["phases"]["closed_loop"] |= more
    record.plot_data.update(many)
    assert "MASE" in results(record).header and "valid time" not in results(record).header
    record.plot_data["lyapunov_per_step"] = 0.02
    assert "valid time" in results(record).header
