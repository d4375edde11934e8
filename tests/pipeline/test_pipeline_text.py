from dataclasses import dataclass, fields
from typing import Literal

import pytest

from pyre_nb.errors import OptionError
from pyre_nb.ir.passes import Pass
from pyre_nb.pipeline.parsing import make_pass, options_of, parse_pipeline
from pyre_nb.pipeline.registry import PASSES


@dataclass(frozen=True)
class Sample(Pass):
    name = "sample"
    tile_sizes: tuple[int, ...] = ()
    level: int | None = None
    fast: bool = False
    label: str = ""
    mode: Literal["rows", "columns"] = "rows"


@pytest.fixture(autouse=True)
def sample(monkeypatch):
    monkeypatch.setitem(PASSES, "sample", Sample)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("builtin.module()", []),
        ("builtin.module(func.func(), sample)", [Sample()]),
        ("sample{}", [Sample()]),
        ("sample{tile-sizes=6,64 level=-1 fast}", [Sample((6, 64), -1, True)]),
        ('sample{label="a, (b) }" mode=columns}', [Sample(label="a, (b) }", mode="columns")]),
        (" builtin.module (\n util.func( sample {fast=false} ) ,\n sample{level=2}\n) ", [Sample(), Sample(level=2)]),
        ("builtin.module(hal.executable(hal.executable.variant(builtin.module(func.func(sample)))))", [Sample()]),
    ],
)
def test_text_becomes_passes(text, expected):
    assert parse_pipeline(text) == expected


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("builtin.module(smaple)", 16, "did you mean 'sample'"),
        ("builtin.modul(sample)", 1, "did you mean 'builtin.module'"),
        ("builtin.module(sample", 22, r"expected ',' or '\)'"),
        ("sample)", 7, "expected ','"),
        ("sample,", 8, "expected the name of a pass"),
        ("sample sample", 8, "expected ','"),
        ("sample{level=1", 7, "not closed"),
        ("sample{levle=1}", 1, "did you mean 'level'"),
        ("sample{level}", 1, "needs a value"),
        ("sample{level=high}", 1, "takes INTEGER, not 'high'"),
        ("sample{mode=diagonal}", 1, r"takes rows\|columns"),
        ("cse{fast}", 1, "there are none"),
    ],
)
def test_mistakes_are_placed(text, column, message):
    with pytest.raises(OptionError, match=message) as caught:
        parse_pipeline(text)
    assert caught.value.position.column == column


@pytest.mark.parametrize("name", sorted(PASSES))
def test_every_pass_can_be_named_and_is_described(name):
    cls = PASSES[name]
    assert make_pass(name).name == name
    assert cls.__doc__ and not cls.__doc__.startswith(f"{cls.__name__}("), "a dataclass's default docstring"
    plain = [field for field in fields(cls) if isinstance(field.default, int | str | tuple)]
    assert {field.name.replace("_", "-") for field in plain} <= set(options_of(cls))
