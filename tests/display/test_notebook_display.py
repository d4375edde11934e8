"""What a notebook shows for modules, programs, options and profiles, and the `%%mlir` magic."""

import html
import pickle
import re

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell

import pyre_nb as pyre
from pyre_nb.display.highlighting import MOST_LINES, difference, highlighted

SQUARE = """func.func @"<script>"(%x: tensor<3xf32> {iree.abi.name = "<script>"}) -> tensor<3xf32> {
  %y = arith.mulf %x, %x : tensor<3xf32>
  return %y : tensor<3xf32>
}"""


def lines_of(markup):
    return [html.unescape(re.sub("<[^>]*>", "", line)) for line in re.findall("<span.*?</span>", markup)]


@pytest.fixture
def shell(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    made = InteractiveShell.instance()
    made.run_line_magic("load_ext", "pyre_nb")
    yield made
    InteractiveShell.clear_instance()


def test_a_symbol_named_script_is_text():
    program = pyre.compile(SQUARE)
    options = pyre.Options(preprocessing_passes="<script>")
    for shown in (
        pyre.parse(SQUARE),
        program,
        pickle.loads(pickle.dumps(program)),
        options,
        program.profile([1, 2, 3]),
    ):
        assert "<script" not in shown._framed()
    assert all("&lt;script&gt;" in shown._framed() for shown in (pyre.parse(SQUARE), program, options))


def test_highlighting_keeps_every_character():
    program = pyre.compile(SQUARE)
    for text, language in (str(program.ir("stream")), "mlir"), (program.llvm_ir, "llvm"), (program.assembly, "asm"):
        short = [line for line in text.splitlines() if 0 < len(line) < 600]
        markup = highlighted("\n".join(short), language).markup
        assert lines_of(markup) == short and "<i class=k>" in markup


def test_weights_and_long_listings_are_cut():
    module = pyre.parse(f"%w = arith.constant dense<{np.arange(5000).tolist()}> : tensor<5000xi32>")
    assert "__elided__" in module._framed() and len(module._framed()) < 3000
    assert lines_of(highlighted("x\n" * 10**5).markup)[MOST_LINES:] == ["Only the first 1500 lines are shown."]
    assert len(lines_of(highlighted("x\n" * MOST_LINES).markup)) == MOST_LINES


def test_a_difference_ignores_renumbering_but_not_rewiring():
    before = "%0 = a.b\n%1 = c.d %0\n%2 = e.f %1"
    assert [line for line in lines_of(difference(before, "%0 = c.d %x\n%1 = e.f %0").markup) if line[0] in "+-"] == [
        "- %0 = a.b"
    ]
    assert "+ %2 = e.f %0" in lines_of(difference(before, before.replace("f %1", "f %0")).markup)


def test_options_tell_where_each_value_comes_from():
    shown = pyre.Options(opt_level="O0", const_eval=False)._framed()
    assert "<td>--iree-opt-const-eval</td><td>false</td><td>given</td>" in shown
    assert "strip-assertions</td><td>false</td><td>from --iree-global-optimization-opt-level=O0" in shown


def test_a_program_for_another_machine_says_so():
    assert "Cannot be called" in pyre.compile(SQUARE, target_triple="riscv64-linux-gnu")._framed()


def test_only_a_kernel_and_the_site_get_html(shell, monkeypatch):
    def forms():
        return set(shell.display_formatter.format(pyre.parse(SQUARE))[0])

    assert forms() == {"text/plain"}
    with monkeypatch.context() as site:
        site.setenv("PYRE_FRAMES", "1")
        assert forms() == {"text/plain", "text/markdown"}
    shell.kernel = object()
    assert forms() == {"text/plain", "text/html"}


def test_the_magic_defines_a_program(shell):
    shell.run_cell(f"%%mlir square --iree-opt-level=O0\n{SQUARE}").raise_error()
    shell.run_cell(f"%%mlir --iree-opt-level=O3\n{SQUARE}").raise_error()
    assert list(shell.user_ns["square"]([1, 2, 3])) == [1, 4, 9]
    assert [shell.user_ns[name].options.opt_level for name in ("square", "program")] == ["O0", "O3"]


@pytest.mark.parametrize(
    ("first", "op", "told"),
    [("square", "mulff", ":3:8: error"), ("2x", "mulf", "is not a name"), ("square --nonsense", "mulf", "--nonsense")],
)
def test_the_magic_shows_an_error_and_no_traceback(shell, capsys, first, op, told):
    shell.user_ns[first.split()[0]] = "stale"
    assert not shell.run_cell(f"%%mlir {first}\n{SQUARE.replace('mulf', op)}").success
    output = capsys.readouterr().out
    assert told in output and "Traceback" not in output and "square" not in shell.user_ns


def test_a_place_in_a_cell_is_named_as_tracebacks_name_it(shell):
    shell.run_cell("import numpy as np, pyre_nb as pyre", store_history=True)
    traced = shell.run_cell("def f(x):\n    return x[5]\npyre.jit(f)(np.ones(2))", store_history=True)
    magic = shell.run_cell(f"%%mlir\n{SQUARE.replace('mulf', 'mulff')}", store_history=True)
    places = [str(each.error_in_exec.position) for each in (traced, magic)]
    assert places == ["Cell In[2]:2:13", "Cell In[3]:3:8"]
