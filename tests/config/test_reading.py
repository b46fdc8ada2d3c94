"""Configuration files as people type them."""

from datetime import UTC, datetime
from functools import cache

import hypothesis
import pytest
import yaml
from hypothesis import strategies as st

from harness.config.project import Configuration
from harness.config.reading import read
from harness.config.schema import MODELS, json_schema
from harness.model.problems import Problem


def settings(folder, text):
    (folder / "configs/pipelines").mkdir(parents=True)
    (folder / "configs/pipelines/p.yaml").write_text(f"original: a\nconverted: b\n{text}")
    return Configuration(folder).pipeline("p")


def test_a_blank_setting_is_left_out_but_a_blank_name_stays(tmp_path):
    read = settings(
        tmp_path, "clock:\nvariables:\n  suffix:\nobserve:\n  tables:\n    one:\n    two: other\n"
    )
    assert (read.clock, read.variables, list(read.observe.tables)) == (None, {"suffix": ""}, ["one", "two"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data: &again [*again, *again]", "aliases repeat too often"),
        ("data: " + "[" * 5000, "nested too deeply"),
        ("data: " + "x" * 5_000_000, "larger than 5,000,000 bytes"),
    ],
    ids=["aliases", "nesting", "size"],
)
def test_limits(tmp_path, text, message):
    with pytest.raises(Problem, match=message):
        settings(tmp_path, text)


@pytest.mark.parametrize("typed", ["2026-03-04 10:00", "2026/3/4 10:00", "2026-03-04T11:00:00+01:00"])
def test_a_clock_with_its_year_first(tmp_path, typed):
    assert settings(tmp_path, f"clock: {typed}").clock == datetime(2026, 3, 4, 10, tzinfo=UTC)


@pytest.mark.parametrize("typed", ["20260304", "04/03/2026"])
def test_a_clock_that_could_be_misread(tmp_path, typed):
    with pytest.raises(Problem, match=r"p\.yaml:3.*year first"):
        settings(tmp_path, f"clock: {typed}")


@cache
def _keys(name):
    schema = json_schema(name)
    return sorted({key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())})


@pytest.mark.parametrize("name", MODELS)
@hypothesis.settings(max_examples=500, derandomize=True, deadline=None)
@hypothesis.given(st.data())
def test_any_shape_of_value_is_read_or_gets_a_message(tmp_path_factory, name, data):
    model, keys = MODELS[name], st.sampled_from(_keys(name))
    values = st.recursive(
        st.sampled_from([None, "", "x", "1", "true", "a.b", "2h", "2027-01-01", "snowflake"]),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
        max_leaves=4,
    )
    document = {data.draw(st.sampled_from(sorted(model.model_fields))): data.draw(values)}
    file = tmp_path_factory.getbasetemp() / "any.yaml"
    file.write_text(yaml.safe_dump(document))
    try:
        assert isinstance(read(file, model, "any.yaml"), model)
    except Problem as problem:
        assert str(problem).startswith("any.yaml")  # noqa: PT017


def test_a_variable_that_is_a_mapping(tmp_path):
    with pytest.raises(Problem, match=r"p.yaml:4: 'variables.a': a variable is one value"):
        settings(tmp_path, "variables:\n  a:\n    b: {c: 1}\n")
