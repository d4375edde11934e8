"""The mechanism that all widgets share."""

import html
import json
import re
import subprocess
import sys

import pytest

import pyre_nb as pyre
from pyre_nb.viz import Choice, Slider, Widget


def frames_of(widget):
    return json.loads(html.unescape(re.search(r'data-frames="([^"]*)"', widget.page())[1]))["frames"]


def test_few_combinations_are_all_drawn_and_share_their_pieces():
    widget = Widget(lambda a, b: ["same", f"{a}{b}"], Choice("a", "xy"), Slider("b", [1, 2, 3], 2))
    frames = frames_of(widget)
    assert len(frames) == 6 and frames[0]["values"] == {"a": "x", "b": "2"}
    assert widget.page().count("<pre>same</pre>") == 1


def test_many_combinations_are_sampled_from_end_to_end():
    frames = frames_of(Widget(lambda a, b: [f"{a} {b}"], Choice("a", "xy"), Slider("b", range(1000))))
    assert len(frames) <= 48
    assert {"a": "y", "b": "0"} in [frame["values"] for frame in frames]
    assert {"a": "x", "b": "999"} in [frame["values"] for frame in frames]


def test_text_stays_text():
    name = "</script><script>```"
    widget = Widget(lambda a: [a], Choice("a", [name], label=name, row=name))
    page = widget._repr_mimebundle_()["text/markdown"]
    assert page.count("<script>") == 1 and page.count("```") == 2


def test_an_error_of_the_compiler_is_shown():
    assert "pyre-problem" in Widget(lambda text: [str(pyre.parse(text))], Choice("text", ["func.func @"])).shown()


def test_a_wrong_setting_is_refused():
    with pytest.raises(pyre.OptionError, match="no control a with the option 3"):
        Widget(lambda a: [], Choice("a", [1, 2])).set(a=3)


def test_a_missing_extra_is_named():
    code = "import sys, pyre_nb; sys.modules['ipywidgets'] = None; pyre_nb.viz"
    assert "pyre_nb[viz]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
