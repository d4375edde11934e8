"""Every parser, fed seeded mutations of valid input. Only a `PyreError` may come out, and no internal one."""

import gzip
import json
import random
import re
import struct
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.api.stepping import lower_to
from pyre_nb.cli.main import COMMANDS, command_named
from pyre_nb.cli.values import npy_bytes, read_input
from pyre_nb.input.mlir.input_types import InputReader
from pyre_nb.ir.locations import position_of
from pyre_nb.ir.parser import parse
from pyre_nb.ir.passes import all_ops
from pyre_nb.options.flags import FLAGS
from pyre_nb.pipeline.parsing import options_of, parse_pipeline
from pyre_nb.pipeline.registry import PASSES
from pyre_nb.runtime.program import from_bytes, pieces_of

pytestmark = pytest.mark.filterwarnings("ignore::pyre_nb.PyreWarning")
TESTS = Path(__file__).parents[1]
LAYER = (TESTS.parent / "examples/layer.mlir").read_text()
TOKEN = re.compile(r'\d+\.\d+(?:e[-+]?\d+)?|\d+|x(?=[\d?]|[a-z]+\d*[>,])|[%@#!^]?[A-Za-z_][\w.]*|%\d+|"[^"\n]*"|\s+|.')
NUMBERS = ["0", "1", "2", "3", "-1", "-7", "64", "4294967296", str(2**63 - 1), "9" * 30, "9" * 5000, "0.5", "?", "0x"]
STRANGERS = [
    *"()[]{}<>,:=?*-\"'\\%@#!^\0\n\té²٣\udc80",
    *["", "->", "true", "unit", "none", "f32", "i1", "i0", "ui8", "index", "f8E5M2", "1e999", "nan", '""', "[]", "{}"],
    *["tensor<f32>", "tensor<*xf32>", "tensor<0xi8>", "vector<[4]xf32>", "memref<?xf32>", "complex<f32>", "tuple<>"],
    *["dense<1>", "array<i64>", "array<i64: -1>", "affine_map<() -> ()>", "@a::@b", "#a.b<c>", "!a.b", "loc(unknown)"],
]


def mutated(text, rng):
    tokens = TOKEN.findall(text)
    places = [i for i, token in enumerate(tokens) if not token.isspace()]
    for i in rng.choices(places, k=rng.choice([1, 1, 1, 2])):
        other, way = rng.choice(places), rng.randrange(10)
        if way < 3 and (numbers := [i for i in places if tokens[i][:1].isdigit()]):
            tokens[rng.choice(numbers)] = rng.choice(NUMBERS)
        elif way < 5:  # a token of the same kind often gets past the syntax, to the rules behind it
            tokens[i] = rng.choice([t for t in tokens if t[:1] == tokens[i][:1] or t.isalnum() == tokens[i].isalnum()])
        elif way == 5:
            cut = slice(i, i + rng.randint(1, 6))
            tokens[cut] = [""] * len(tokens[cut])
        elif way == 6:
            tokens[i] = "".join(tokens[i : i + rng.randint(1, 4)]) + tokens[i]
        elif way == 7:
            tokens[i], tokens[other] = tokens[other], tokens[i]
        else:
            tokens[i] = rng.choice(STRANGERS) + tokens[i] * (way == 8)
    return "".join(tokens)


def unzipped(name):
    return gzip.decompress((TESTS / "input/exported" / name).read_bytes()).decode()


def functions_of(name):
    parts = re.split(r"^// -----$|^(?=func.func)", (TESTS / name).read_text(), flags=re.MULTILINE)
    return [part for part in parts if "{" in part]


def single_ops(*texts):
    """A small function for each kind of op that takes one line of `texts`, as it is spelled there."""
    found = {}
    for op in (op for text in texts for op in all_ops(parse(text, reader=InputReader))):
        line = position_of(op).text
        names = re.findall(r"%\w+", line.partition("=")[2])
        if op.regions or len(op.results) != 1 or len(names) != len(op.operands) or "#" in line.partition("=")[0]:
            continue
        arguments, constants = [], []
        for name, value in dict(zip(names, op.operands, strict=True)).items():
            definition = position_of(value.owner).text if "const" in getattr(value.owner, "name", "") else ""
            is_short = 0 < len(definition) < 200 and "resource" not in definition
            constants.append(definition) if is_short else arguments.append(f"{name}: {value.type}")
        type, body = op.results[0].type, "\n".join([*constants, line])
        result = f"return {line.split()[0]} : {type}"
        found.setdefault(op.name, f"func.func @main({', '.join(arguments)}) -> {type} {{\n{body}\n{result}\n}}")
    return list(found.values())


def stages(source, *phases):
    program = pyre.compile(source)
    return [str(program.ir(phase)) for phase in phases]


def lowered_for_an_engine():
    source = """func.func @f(%a: vector<32xi16>, %b: vector<32xi16>) -> vector<32xi16> {
      %p = arith.muli %a, %b : vector<32xi16>
      %s = arith.maxsi %p, %b : vector<32xi16>
      return %s : vector<32xi16>
    }"""
    pipelines = [f"convert-vector-to-aievec{{aie-target={core}}}" for core in ("aie2", "aie2p")]
    return [str(pyre.opt(source, each + more)) for each in pipelines for more in ("", ",convert-aievec-to-llvm")]


MATCH = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %module : (!transform.any_op) -> !transform.any_op
    STEP
    transform.yield
  }
}"""
STEPS = [
    """%t:3 = transform.structured.tile_using_for %op tile_sizes [2, 4, 0] interchange = [1, 0, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)""",
    """%c = transform.param.constant #iree_codegen.lowering_config<tile_sizes = [[4, 8, 0], [2, 8, 0], [0, 0, 1]]>
      -> !transform.any_param
    transform.annotate %op "lowering_config" = %c : !transform.any_op, !transform.any_param""",
    """%v = transform.get_operand %op[1] : (!transform.any_op) -> !transform.any_value
    transform.iree.match.dim_is_multiple_of %v[1], 2 : !transform.any_value""",
]
PATTERN = """pdl.pattern : benefit(1) {
  %type = pdl.type
  %x = pdl.operand
  %y = pdl.operand
  %old = pdl.operation "arith.addf"(%x, %y : !pdl.value, !pdl.value) -> (%type : !pdl.type)
  pdl.rewrite %old {
    %new = pdl.operation "arith.subf"(%x, %y : !pdl.value, !pdl.value) -> (%type : !pdl.type)
    pdl.replace %old with %new
  }
}"""
PRODUCT = """func.func @main(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %y = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%a : tensor<8x8xf32>) -> tensor<8x8xf32>
  %z = arith.addf %y, %a : tensor<8x8xf32>
  return %z : tensor<8x8xf32>
}"""


def example(kind):
    return re.sub("[A-Z_]{5,}", "4", kind.spelling.split("|")[0])


def pipelines():
    options = {
        name: [f"{key}={example(kind)}" for key, kind in options_of(cls).items()] for name, cls in PASSES.items()
    }
    return [f"builtin.module(func.func({name}{{{' '.join(each)}}}), cse)" for name, each in options.items() if each]


def flags():
    targets = ["triple=aarch64-linux-gnu", "cpu=x86-64-v3", "cpu-features=+avx2,-fma"]
    return [
        *(f"--{flag.name}={example(flag.kind)} --iree-opt-level O1" for flag in FLAGS.values()),
        *(f"--iree-llvmcpu-target-{each}" for each in targets * 10),
    ]


def command_lines():
    own = {name: command_named(name).own_flags().values() for name in COMMANDS}
    return [f"{name} a.mlir --{flag.name}={example(flag.kind)}" for name in COMMANDS for flag in own[name]]


def read_command_line(line):
    name, *words = line.split(" ")
    command_named(name)(words)


def read_program(text):
    parse(str(pyre.parse(text)))


def spec_reader(keyword):
    return lambda text: lower_to(pyre.parse(PRODUCT), pyre.Options(**{keyword: text}), "preprocessing")


PARSERS = {
    "dialects": (lambda: functions_of("ir/dialects.mlir"), read_program),
    "stages": (lambda: [*stages(PRODUCT, "flow", "stream", "executable-configurations"), LAYER], read_program),
    "llvm": (lambda: stages("func.func @f(%x: f32) -> f32 { return %x : f32 }", "llvm"), pyre.compile),
    "aievec": (lowered_for_an_engine, read_program),
    "stablehlo": (
        lambda: functions_of("input/stablehlo_ops.mlir") + single_ops(unzipped("vision.stablehlo.mlir.gz")),
        read_program,
    ),
    "tosa": (lambda: single_ops(*(unzipped(f"{name}.tosa.mlir.gz") for name in ("mobile", "speech"))), read_program),
    "torch": (lambda: unzipped("ops.mlir.gz").split("// -----\n"), read_program),
    "transform": (lambda: [MATCH.replace("STEP", step) for step in STEPS], spec_reader("transform_spec")),
    "pdl": (lambda: [PATTERN], spec_reader("pdl_spec")),
    "pipelines": (pipelines, parse_pipeline),
    "flags": (flags, pyre.Options),
    "commands": (command_lines, read_command_line),
    "inputs": (lambda: ["2x2xf32=[1 2][3.5 4]", "3xi8=1,-2,3", "i1=true", "2x0xbf16", "4xui64=@x.bin"], read_input),
}


@cache
def seeds_of(name):
    return PARSERS[name][0]()


def fault_in(read, given):
    """What came out that should not have, if anything."""
    try:
        read(given)
    except pyre.PyreError as error:
        return error if "internal error" in str(error) else None
    except Exception as error:
        return error
    return None


@pytest.mark.parametrize(("seed", "count"), [(0, 20), pytest.param(1, 150, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", PARSERS)
def test_mutated_text(name, seed, count):
    rng = random.Random(seed)
    for text in (mutated(rng.choice(seeds_of(name)), rng) for _ in range(count)):
        assert fault_in(PARSERS[name][1], text) is None, text


def test_mutated_npy_files(tmp_path):
    rng, file, whole = random.Random(0), tmp_path / "x.npy", npy_bytes(np.ones((2, 3), np.float32))
    for _ in range(300):
        header = mutated(whole[10:128].decode(), rng).encode(errors="replace")
        file.write_bytes(whole[:8] + struct.pack("<H", len(header)) + header + whole[128:])
        assert fault_in(read_input, f"@{file}") is None, header


def test_saved_programs_whose_index_is_malformed_under_a_right_checksum():
    data = b"".join(pieces_of(pyre.compile(PRODUCT)._module.binary))
    magic, version, _, size, _ = struct.unpack_from("<8sIIQQ", data)
    rng, blobs = random.Random(0), data[64 + size + -size % 64 :]
    for _ in range(100):
        place = index = json.loads(data[64:][:size])
        while True:
            key = rng.choice(list(place) if isinstance(place, dict) else range(len(place)))
            if not (place[key] and isinstance(place[key], dict | list)) or rng.random() < 0.2:
                break
            place = place[key]
        place[key] = rng.choice(
            [each for each in (None, "?", {"?": 1}, [None], 0.5) if type(each) is not type(place[key])]
        )
        text = json.dumps(index).encode()
        body = text + bytes(-len(text) % 64) + blobs
        header = struct.pack("<8sIIQQ32x", magic, version, zlib.crc32(body), len(text), 64 + len(body))
        assert fault_in(from_bytes, header + body) is None, (key, place[key])
