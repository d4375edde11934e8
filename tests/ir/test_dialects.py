"""Every op in its custom and generic forms, and the rules that refuse a wrong one."""

import random
import re
import subprocess
import sysconfig
from contextlib import suppress
from pathlib import Path
from shutil import which

import pytest

from pyre_nb.errors import ParseError
from pyre_nb.ir.attribute_parser import AttributeParser
from pyre_nb.ir.dialects.codegen import LoweringConfigAttr, TranslationInfoAttr
from pyre_nb.ir.parser import parse, parse_file
from pyre_nb.ir.printer import to_text

CASES = {
    re.findall(r"func\.func @(\w+)|util\.func public @(\w+)", case)[-1][0] or "util": case
    for case in Path(__file__).with_name("dialects.mlir").read_text().split("// -----")
}


def iree_opt(text, *flags):
    if (tool := which("iree-opt", path=sysconfig.get_path("scripts"))) is None:
        pytest.skip("iree-opt is not installed")
    return subprocess.run([tool, *flags], input=text, text=True, capture_output=True, check=True).stdout


def op_names(module):
    return [op.name for op in module.walk()]


@pytest.mark.parametrize("name", CASES)
def test_both_forms_round_trip(name):
    module = parse(CASES[name])
    for text in (str(module), to_text(module, elide=False, generic=True)):
        again = parse(text)
        assert again.is_structurally_equivalent(module) and str(again) == str(module)


@pytest.mark.parametrize("flags", [(), ("--mlir-print-op-generic",), ("--mlir-print-debuginfo",)])
def test_what_iree_prints_is_read(flags):
    printed = iree_opt("// -----".join(CASES.values()), "--split-input-file", *flags).split("// -----")
    for case, text in zip(CASES.values(), printed, strict=True):
        assert op_names(parse(text)) == op_names(parse(case))


def test_the_corpus_round_trips(corpus):
    for path in [*corpus.glob("iree/linalg/*.mlir"), *corpus.glob("torch-mlir/*.linalg.mlir")]:
        module = parse_file(path)
        assert parse(str(module)).is_structurally_equivalent(module), path


def test_the_corpus_is_read_in_generic_form(corpus):
    texts = [path.read_text() for path in sorted(corpus.glob("iree/linalg/*.mlir"))]
    joined = "\n// =====\n".join(texts)
    printed = iree_opt(joined, "--split-input-file=// =====", "--mlir-print-op-generic").split("// -----")
    assert len([parse(text) for text in printed]) == len(texts)


@pytest.mark.parametrize("name", CASES)
def test_damaged_text_is_refused_with_a_diagnostic(name):
    chance = random.Random(name)
    for text in (CASES[name], to_text(parse(CASES[name]), generic=True)):
        words = re.findall(r"[%#^@]?[\w.]+|\s+|.", text)
        for _ in range(8):
            damaged = list(words)
            damaged[chance.randrange(len(words))] = chance.choice(["", "-1", *chance.sample(words, 3)])
            with suppress(ParseError):
                parse(str(parse("".join(damaged))))


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("arith", "to tensor<?xi8>", "to tensor<?xi64>", "cannot convert"),
        ("arith", "to vector<4xbf16>", "to vector<2xbf16>", "cannot convert"),
        ("arith", "to_nearest_even", "toward_zero", "only to_nearest_even"),
        ("arith", "cmpi sge", "cmpi oge", "the predicate must be"),
        ("arith", "arith.remf", "arith.divsi", "integers"),
        ("util", "load immutable @late", "load @early", "no util.global"),
        ("util", "load @state", "load immutable @state", "marked immutable"),
        ("check", "[1, 2]> : tensor<2xi32>", "[1]> : tensor<1xi32>", "type of the operand"),
        ("tensor", "tensor.empty(%i)", "tensor.empty()", "one size for each"),
        ("tensor", "extract %t[%i, %i]", "extract %t[%i]", "one subscript"),
        ("tensor", "%t[1, %i] [1, %i]", "%t[4, %i] [1, %i]", "out of bounds"),
        ("tensor", "%t[1, %i] [1, %i]", "%t[-1, %i] [1, %i]", "out of bounds"),
        ("tensor", "%t[1, %i] [1, %i]", "%t[1, %i] [2, %i]", "sizes given"),
        ("tensor", "[[0, 1]]", "[[0]]", "in order"),
        ("tensor", "[4, %i, 2]", "[4, %i, 3]", "output_shape"),
        ("tensor", "to tensor<5x?xf32>", "to tensor<6x?xf32>", "padded sizes"),
        ("tensor", "to tensor<?x?xf32>", "to tensor<?x?xi32>", "element type"),
        ("globals", "get_global @table", "get_global @state", "the result must be"),
        ("memref", "locality<3>", "locality<4>", "locality"),
        ("vector", "to vector<8xf32>", "to vector<9xf32>", "number of elements"),
        ("vector", "%w, [1, 0]", "%w, [1, 1]", "each dimension once"),
        ("vector", "%w, %v [0]", "%w, %v [1]", "the result must be"),
        ("vector", "offsets = [0, 1]", "offsets = [0, 3]", "out of bounds"),
        ("vector", '["reduction", "parallel"]', '["parallel", "parallel"]', "parallel loops"),
        ("scf", "scf.yield %a : f32", "scf.yield %n : i32", "scf.yield must be"),
        ("scf", "scf.condition(%c) %f : f32", "scf.condition(%c)", "scf.condition must be"),
        ("memref", "memref.load %m[%i, %i]", "memref.load %m[%i]", "an index for each dimension"),
        ("vector", "%w[1, %i]", "%w[2, %i]", "outside a dimension"),
        ("tensor", "concat dim(1)", "concat dim(-1)", "from 0 up"),
        ("affine", "step 2", "step 0", "must be positive"),
        ("cf", "^left(%f : f32)", "^left", "passed to a block"),
    ],
)
def test_wrong_ops_are_refused(name, old, new, cause):
    assert old in CASES[name]
    with pytest.raises(ParseError, match=cause):
        parse(CASES[name].replace(old, new, 1))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#iree_codegen.lowering_config<tile_sizes = [[4, 0], {sizes = [1, 2]}, []]>", [[4, 0], [1, 2], []]),
        ("#iree_cpu.lowering_config<vector_reduction = [3], distribution = [8]>", [[8], [0], [0], [0], [3], [0]]),
        ("#iree_codegen.translation_info<CPUDefault>", "CPUDefault"),
        ("#iree_codegen.translation_info<pipeline = #iree_cpu.pipeline<Mmt4dTilingExpert>>", "Mmt4dTilingExpert"),
    ],
)
def test_codegen_attributes(text, expected):
    attribute = (TranslationInfoAttr if isinstance(expected, str) else LoweringConfigAttr).of(expected)
    assert AttributeParser(text).parse_attribute() == attribute == AttributeParser(str(attribute)).parse_attribute()


@pytest.mark.parametrize("level", ["[-1]", "[[-4]]", "{sizes = [1, 1], interchange = [1, 2]}"])
def test_tile_sizes_that_cannot_be_honoured_are_refused(level):
    with pytest.raises(ParseError):
        parse(f"#config = #iree_codegen.lowering_config<tile_sizes = [{level}]>")
