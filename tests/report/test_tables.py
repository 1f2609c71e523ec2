import io
from html.parser import HTMLParser

import pytest
from records import class_record, forecast_record, scores
from rich.console import Console

from rcx.errors import ConfigError
from rcx.report import listing
from rcx.report.figures import figures
from rcx.report.page import page
from rcx.report.tables import results
from rcx.report.text import compact, number


def printed(table):
    console = Console(file=io.StringIO(), width=80)
    console.print(table)
    return [line.split() for line in console.file.getvalue().splitlines()]


def entry(name, nrmse, **reservoir):
    phases = {"train": scores(0.001), "closed_loop": scores(nrmse)} if nrmse else {}
    metrics = {"status": "ok" if nrmse else "diverged", "phases": phases}
    config = {"seed": 0, "data": {"seed": 7}, "reservoir": reservoir}
    return listing.Entry(f"2027-01-01T00-00-00_{name}", config, metrics)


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
    assert "closed loop 1.50e-5 1,234,567 1,234,567 2.00e-5 31.2 90.0%" in lines
    assert {"median of 10 0.200", "upper quartile -", "last season 0.500"} < set(lines)
    assert lines[-1].endswith("3 of 10 seeds diverged.")


def test_markup_and_escape_codes_in_settings_stay_text():
    table = listing.settings({"data": {"targets": ["[/red]", ":smile:"], "id": "\x1b[2J"}})
    assert printed(table)[2:] == [["data.targets", "[[/red],", ":smile:]"], ["data.id", "[2J"]]


def test_runs_sort_best_first_and_those_without_the_key_last():
    entries = [entry("a", None, units=5), entry("b", 0.5, units=100), entry("c", 0.1, units=20)]

    def order(*arguments):
        return "".join(each.name[-1] for each in listing.ordered(entries, *arguments))

    assert order("date") == "abc"
    assert order("score") == order("closed_loop.nrmse") == order("r2") == "cba"
    assert order("nrmse", True) == "bca"
    assert order("units") == order("reservoir.units") == "acb"
    assert entries[0].values()["seed"] == 0
    with pytest.raises(ConfigError, match="Did you mean units"):
        order("unts")


def test_a_comparison_shows_only_what_differs():
    entries = [entry("a", 0.5, units=5, leak_rate=0.1), entry("b", 0.1, units=5, noise=0.2)]
    _, settings, metrics = listing.comparison(entries)
    assert settings.rows == [["reservoir.leak_rate", "0.1", "-"], ["reservoir.noise", "-", "0.2"]]
    assert metrics.rows[1:3] == [
        ["closed loop NRMSE", "0.500", "0.100"],
        ["  baseline", "1.25", "1.25"],
    ]


def test_a_page_is_self_contained_and_keeps_text_as_text():
    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append(tag)
            links.extend(value for key, value in attributes if key in ("src", "href"))

        def handle_data(self, data):
            words.append(data)

    tags, links, words, hostile = [], [], [], '<script>alert("売上")</script>'
    sections = {"settings": listing.settings({hostile: hostile}), **figures(forecast_record())}
    Reader().feed(page(hostile, sections, hostile))
    assert "script" not in tags
    assert words.count(hostile) == 5
    assert [link[:22] for link in links] == ["data:image/png;base64,"]
