"""The checks that an analysis inherits by being listed in the index."""

import json
import re
import shlex

import polars as pl
import pytest

import orebody as ob
from orebody.analysis import registry
from orebody.analysis.index import ANALYSES
from tests.support import EXAMPLES


@pytest.fixture(params=[name for name in ANALYSES if name != "crawl"])  # which reads no file
def analysis(request, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    return registry.get(request.param)


@pytest.fixture
def frame(analysis):
    return ob.read(EXAMPLES / analysis.example_file)


def run(analysis, data, **options):
    return getattr(ob, analysis.name)(data, **{**analysis.example_options, **options})


def is_presentable(result):
    """Every rendering works, and no sentence holds a programmer's word for a gap."""
    json.loads(result.to_json(), parse_constant=pytest.fail)
    assert result.title in repr(result)
    assert "<h1>" in result.to_html()
    assert not re.search(r"\b(nan|inf|None\b(?! is))\b", " ".join(result.findings + result.notes))
    return bool(result.findings)


def test_the_example_in_its_help_runs_and_agrees_with_python(analysis, command):
    assert analysis.example_command in command(analysis.name, "--help")
    words = shlex.split(analysis.example_command)[1:]
    printed, result = command.json(*words), run(analysis, analysis.example_file)
    assert list(printed) == ["analysis", "options", "findings", "notes", "metrics", "tables"]
    assert printed == json.loads(result.to_json())
    assert printed["analysis"] == analysis.name
    assert " ".join(result.findings[0].split()) in " ".join(command(*words).split())
    assert result.steps[0].title in command(*words, "--steps")


def test_it_repeats_and_leaves_its_input_alone(analysis, frame):
    before, pandas = frame.rows(), frame.to_pandas()
    assert run(analysis, frame).to_json() == run(analysis, frame).to_json()
    assert run(analysis, pandas).metrics == run(analysis, frame).metrics
    assert frame.rows() == before
    assert pl.from_pandas(pandas).cast(frame.schema).rows() == before


def test_its_charts_validate_and_it_shows_itself(analysis, frame):
    result = run(analysis, frame, steps=True)
    assert result.charts
    for chart in result.charts.values():
        assert "$schema" in chart.to_dict(validate=True)
    assert "<svg" in result._repr_html_()
    assert is_presentable(result)


@pytest.mark.parametrize("rows", [0, 1])
def test_too_few_rows_get_an_answer_or_a_reason(analysis, frame, rows):
    try:
        outcome = run(analysis, frame.head(rows))
    except ob.InputError as error:
        outcome = error
    assert "row" in str(outcome) if isinstance(outcome, Exception) else is_presentable(outcome)


def test_an_unknown_column_is_named(analysis, frame):
    options = {each.name: "no_such" for each in analysis.options.described() if each.picks}
    for name, value in (options | {"where": "no_such=1", "kind": {"no_such": "text"}}).items():
        with pytest.raises(ob.InputError, match=r"No \w+ 'no_such'"):
            run(analysis, frame, **{name: value})


def test_an_unknown_option_is_named(analysis, frame):
    with pytest.raises(ob.InputError, match=r"no option 'wehre'\. Did you mean 'where'"):
        run(analysis, frame, wehre="a=1")


def test_every_option_has_help(analysis):
    assert all(each.help.endswith(".") for each in analysis.options.described())


def test_what_reading_assumed_reaches_its_notes(analysis, write):
    padded = (EXAMPLES / analysis.example_file).read_text().rstrip() + "\N{NO-BREAK SPACE}"
    result = run(analysis, write(padded, analysis.example_file, "cp1252"))
    assert any("Windows-1252" in note for note in result.notes)


@pytest.mark.parametrize(
    ("suffix", "start"),
    [(".html", b"<!doctype"), (".xlsx", b"PK"), (".parquet", b"PAR1"), (".json", (b"{", b"[")),
     (".csv", b""), (".png", b"\x89PNG"), (".svg", b"<svg"), (".pdf", b"%PDF")],
)  # fmt: skip
def test_it_is_written_in_every_format(analysis, frame, tmp_path, suffix, start):
    result = run(analysis, frame, out=tmp_path / f"out{suffix}")
    (written,) = tmp_path.iterdir()
    assert written.read_bytes().startswith(start)
    if suffix in (".csv", ".parquet"):
        main = next(iter(result.tables.values()))
        assert (pl.read_csv if suffix == ".csv" else pl.read_parquet)(written).shape == main.shape
