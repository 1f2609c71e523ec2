import contextlib
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rcx.errors import ConfigError
from rcx.search import request, values


def tried(key, text, **options):
    _, plan = request.read("tiny.yaml", {key: text}, options)
    (axis,) = plan.keys.values()
    return axis


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("leak_rate", "0.1:0.9", [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]),
        ("leak_rate", "0.1:0.9:0.2", [0.1, 0.3, 0.5, 0.7, 0.9]),
        ("leak_rate", "0.1:0.9:0.3", [0.1, 0.4, 0.7, 0.9]),
        ("spectral_radius", "1:2", [1.0, 1.125, 1.25, 1.375, 1.5, 1.625, 1.75, 1.875, 2.0]),
        ("ridge", "log:1e-8:1e-2", [1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2]),
        ("ridge", "log:3E-3:0.5", [0.003, 0.03, 0.3, 0.5]),
        ("ridge", "auto,1e-3", ["auto", 1e-3]),
        ("seed", "1:10", list(range(1, 11))),
        ("seed", "0:19", list(range(20))),
        ("seed", "0:20", [0, 2, 5, 8, 10, 12, 15, 18, 20]),
        ("units", "10:50", [10, 15, 20, 25, 30, 35, 40, 45, 50]),
        ("units", "log:1e1:1e3", [10, 100, 1000]),
        ("split.train", "100:200:50", [100, 150, 200]),
        ("split.train", "0.5:0.7:0.1", [0.5, 0.6, 0.7]),
        ("data.offset", "-1:1:1", [-1.0, 0.0, 1.0]),
        ("activation", "tanh,sigmoid", ["tanh", "sigmoid"]),
        ("include_inputs", "true,false", [True, False]),
        ("phases", "[train,online],[train]", [["train", "online"], ["train"]]),
    ],
)
def test_values_as_typed(key, text, expected):
    assert repr(tried(key, text)) == repr(expected)


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("leak_rate=0:0.9", "reservoir.leak_rate: should be greater than 0"),
        ("leak_rate=0:0.9 --search random", "reservoir.leak_rate"),
        ("leak_rte=0.1:0.9", "leak_rate?"),
        ("leak_rate=0.9:0.1", "lower end first"),
        ("leak_rate=0.1:", "LOW:HIGH"),
        ("leak_rate=0.1:0.9:0", "step above 0"),
        ("leak_rate=0.1:0.9:5", "longer than the range"),
        ("leak_rate=0.1:0.9:1e-300", "100,000"),
        ("leak_rate=0.1,,0.3", "empty value"),
        ("leak_rate=0.1,0.10", "twice"),
        ("leak_rate=0.1,0.2 reservoir.leak_rate=0.3,0.4", "twice"),
        ("leak_rate=auto,0.5", "auto"),
        ("leak_rate=0.3", "nothing to sweep"),
        ("ridge=log:0:1", "above 0"),
        ("units=10:20:2.5", "integers"),
        ("units=10.5:20", "integer"),
        ("activation=tanh,tnah", "tanh"),
        ("online_input=observed,predicted", "no effect"),
        ("seed=1:3 validation=0", "split.validation"),
        ("seed=1:3 --seeds 2", "keep one"),
        ("seed=1:3 --seeds 0", "greater than 0"),
        ("seed=1:3 --trials 2", "--search random"),
        ("seed=1:3 --search tep", "tpe"),
        ("seed=1:3 --metric accuracy", "nrmse"),
        ("seed=1:3 --metric valid_time", "nrmse"),
        ("seed=0:999:1 units=1:1000:1 data.seed=0:999:1", "1,000,000,000 trials"),
    ],
)
def test_a_wrong_sweep_is_refused_before_it_has_a_folder(sweep, line, told):
    ended = sweep(f"tiny.yaml {line}")
    assert (ended.code, Path("runs").exists()) == (2, False)
    assert told in ended.err


@given(st.integers(-999, 999), st.integers(1, 99), st.integers(1, 40), st.integers(-12, 6))
def test_a_step_leaves_no_float_dust(low, step, count, power):
    text = f"{low}e{power}:{low + count * step}e{power}:{step}e{power}"
    exact = [float((low + index * step) * Fraction(10) ** power) for index in range(count + 1)]
    assert values.parse("key", text).grid("key") == exact


NUMBERS = st.floats().map(repr) | st.integers().map(str) | st.sampled_from(["0.5", "1", "5e-324"])
PIECES = (
    NUMBERS | st.sampled_from([*":::,,[]{}'\"*&! -", "log", "log:", "1e999"]) | st.text(max_size=3)
)
RANGES = st.tuples(st.sampled_from(["", "log:"]), st.lists(NUMBERS, min_size=2, max_size=3))
TEXTS = st.lists(PIECES, max_size=7).map("".join) | RANGES.map(lambda r: r[0] + ":".join(r[1]))


@settings(max_examples=400)
@given(TEXTS)
def test_any_text_is_refused_or_rises_from_end_to_end(text):
    with contextlib.suppress(ConfigError):
        axis = values.parse("key", text)
        if isinstance(axis, list):
            assert axis
        else:
            grid = axis.grid("key")
            assert grid == sorted(set(grid))
            assert (grid[0], grid[-1]) == (float(axis.low), float(axis.high))


@settings(max_examples=120)
@given(
    st.sampled_from(["seed", "data.offset", "ridge", "activation", "weights", "phases", "readout"]),
    TEXTS,
    st.sampled_from(["grid", "random"]),
)
def test_any_values_give_a_plan_or_a_message(sweep, key, text, search):
    from rcx.cli import main

    assert main(["sweep", "tiny.yaml", f"{key}={text}", "--dry-run", "--search", search]) in (0, 2)
