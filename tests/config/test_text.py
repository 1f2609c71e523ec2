import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from rcx.config.text import Document, dump, parse_pairs
from rcx.errors import ConfigError


def read(text):
    return Document(text, "c.yaml").value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-8", 1e-8),
        ("1E-8", 1e-8),
        ("1.0e3", 1000.0),
        (".5", 0.5),
        ("-3", -3),
        ("20_000", 20000),
        ("695e0514", "695e0514"),
        ("1e999", "1e999"),
        ("007", "007"),
        ("1:10", "1:10"),
        ("0:0.9", "0:0.9"),
        ("NO", "NO"),
        ("2020-01-01", "2020-01-01"),
        ("'1e-8'", "1e-8"),
        ("false", False),
        ("null", None),
        ("[1e-3, a]", [0.001, "a"]),
    ],
)
def test_a_value_reads_the_same_in_a_file_and_an_override(text, value):
    for found in read(f"key: {text}")["key"], parse_pairs([f"key={text}"])["key"]:
        assert found == value
        assert type(found) is type(value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_editors_save_them(encoding, newline):
    text = newline.join(["# 売上", "data:", "  path: é.csv", ""])
    assert read(text.encode(encoding)) == {"data": {"path": "é.csv"}}


def test_aliases_and_merges():
    assert read("a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}")["b"] == {"p": 1, "q": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("reservoir: {}\nseed: 1\nreservoir: {}", "line 3: reservoir is already given on line 1"),
        ("a:\n  b: 1\n  b: 2", "line 3: a.b is already given on line 2"),
        ("a:\n\tb: 1", "line 2.*not valid YAML"),
        ("a:\n  b: 1\n  c:2\n  d: 3", "line 3.*`key: value`"),
        ('a: "C:\\Users"', "line 1.*backslash"),
        ("a: 1\n---\na: 2", "line 2: a second document"),
        ("a: &x [*x]", "names no finished"),
        ("a: !!python/object/apply:os.getcwd []", "tag .* is not allowed"),
        ("? [a]\n: 1", "plain name"),
        ("a: " + "[" * 500, "nest at most 20"),
        ("a0: &a0 []\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(30)), "nest"),
        (b"a: caf\xe9", "not UTF-8"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_bad_yaml_is_explained(text, message):
    with pytest.raises(ConfigError, match=message):
        read(text)


@pytest.mark.parametrize("words", [["units"], ["units="], ["=3"], ["a=1", "a=2"], ["a=[1"]])
def test_bad_pairs_are_refused(words):
    with pytest.raises(ConfigError):
        parse_pairs(words)


def test_a_typed_value_is_not_cut_at_yaml_punctuation():
    assert parse_pairs([r"path=C:\a: b #1=2.csv"]) == {"path": r"C:\a: b #1=2.csv"}


words = st.text() | st.text("0123456789eE+-._:") | st.sampled_from(["no", "null", "~", "TRUE"])
numbers = st.integers(-(10**20), 10**20) | st.floats(allow_nan=False, allow_infinity=False)
values = words | numbers | st.booleans() | st.none()


@settings(max_examples=200)
@given(st.dictionaries(st.sampled_from("abc"), values | st.lists(values), min_size=1))
def test_what_is_written_reads_back_here_and_in_plain_pyyaml(tree):
    assert read(dump(tree).encode()) == tree == yaml.safe_load(dump(tree))


@settings(max_examples=300)
@given(st.text("ab1 :-[]{},&*!|>'\"#?<\n\t%", max_size=30).map(str.encode) | st.binary())
def test_any_text_is_read_or_refused_with_its_name(text):
    try:
        value = read(text)
    except ConfigError as error:
        assert str(error).startswith("c.yaml")
    else:
        assert read(dump({"again": value})) == {"again": value}
