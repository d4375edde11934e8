"""The stated limits: up to them a program works, and past them it is refused before it costs anything."""

import re
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import pytest

import pyre_nb as pyre
from pyre_nb import files


def identity(type):
    return f"func.func @main(%x: {type}) -> {type} {{ return %x : {type} }}"


def nested_ifs(depth):
    opened, closed = "%r = scf.if %c -> f32 {\n" * depth, "scf.yield %r : f32 } else { scf.yield %x : f32 }\n" * depth
    return f"func.func @main(%c: i1, %x: f32) -> f32 {{\n{opened} %r = arith.negf %x : f32\n{closed} return %r : f32 }}"


def long_sum(operators):
    terms = " + ".join(["d0", "d1"][i % 2] for i in range(operators + 1))
    return f"""func.func @main(%i: index, %j: index) -> index {{
      %r = affine.apply affine_map<(d0, d1) -> ({terms})>(%i, %j)
      return %r : index
    }}"""


def aliases(first, each, count):
    lines = [
        f"{first[0]}a0 = {first[1:]}",
        *(f"{first[0]}a{i + 1} = {each.replace('_', f'{first[0]}a{i}')}" for i in range(count)),
    ]
    return "\n".join([*lines, f"module attributes {{a.b = {first[0]}a{count}}} {{}}"])


def model(shape):
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name in "xy")
    return onnx.helper.make_model(onnx.helper.make_graph([onnx.helper.make_node("Relu", "x", "y")], "g", [x], [y]))


def test_programs_at_the_limits_run():
    assert pyre.compile(nested_ifs(62))(True, 2.0) == pyre.interpret(nested_ifs(62))(True, 2.0) == -2
    assert pyre.compile(long_sum(128))(1, 10) == pyre.interpret(long_sum(128))(1, 10) == 65 + 640
    x = np.arange(-4, 4, dtype=np.float32).reshape([2, *[1] * 14, 2, *[1] * 15, 2])
    assert (pyre.compile(model(x.shape))(x) == pyre.interpret(model(x.shape))(x)).all()
    assert (pyre.jit(lambda x: x.T.sum(0))(x) == x.T.sum(0)).all()
    assert "16777216x16777216" in str(pyre.parse(identity(f"tensor<{2**24}x{2**24}xf64>")))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (nested_ifs(65), "more than 64 levels"),
        (identity("tuple<" * 100 + ">" * 100), "more than 64 levels"),
        (aliases("#unit", "[_]", 5000), "more than 64 levels"),
        (aliases("#unit", "[_, _]", 60), "too much text"),
        (aliases("!f32", "tuple<_, _>", 60), "too much text"),
        (long_sum(129), "at most 128 operators"),
        (identity(f"tensor<{'1x' * 33}f32>"), "rank of 33 is past the limit of 32"),
        (identity(f"memref<{'?x' * 5000}f32>"), "limit of 32"),
        (identity(f"tensor<{'1x' * 1_000_000}f32>"), "rank of 1000000"),
        (identity(f"tensor<{2**24}x{2**24 + 1}xi8>"), "limit of 2**48 elements"),
        (identity(f"tensor<0x{2**62}x{2**62}xi8>"), "limit of 2**48 elements"),
        (identity(f"vector<{2**20 + 1}xf32>"), "limit of 2**20 elements"),
        (model([1] * 33), "limit of 32"),
        (model([2**40, 2**40]), "limit of 2**48 elements"),
    ],
    ids=lambda value: str(value)[-24:] if isinstance(value, str) else "onnx",
)
def test_past_a_limit(source, message):
    compile, _ = pyre.compile, pyre.parse(model([1]))  # importing is no part of the time
    start = time.thread_time()
    with pytest.raises(pyre.PyreError, match=re.escape(message)):
        compile(source)
    assert time.thread_time() - start < 2


@pytest.mark.parametrize("name", ["big.mlir", "big.onnx"])
def test_a_file_that_is_too_large_is_neither_read_nor_hashed(name, tmp_path, monkeypatch):
    monkeypatch.setenv("PYRE_CACHE", "1")
    monkeypatch.setenv("PYRE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("hashlib.file_digest", None)
    with open(tmp_path / name, "wb") as stream:
        stream.truncate(files.LARGEST_FILE + 1)
    for read in (pyre.compile, lambda path: pyre.Options(transform_spec=path)):
        with pytest.raises(pyre.PyreError, match="larger than 2 GiB"):
            read(tmp_path / name)


@pytest.mark.parametrize("read", [pyre.parse, pyre.load])
def test_an_endless_file_is_given_up(read, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_FILE", 1 << 22)
    with pytest.raises(pyre.ParseError, match="larger than"):
        read(Path("/dev/zero"))


HUGE = "tensor<1000000x1000000xf32>"
SPLATS = {
    "arith": f"%c = arith.constant dense<1.5> : {HUGE}\n%y = arith.addf %c, %c : {HUGE}",
    "hex": f'%y = arith.constant dense<"0x0000C03F"> : {HUGE}',
    "stablehlo": f"%c = stablehlo.constant dense<1.5> : {HUGE}\n%y = stablehlo.add %c, %c : {HUGE}",
    "iota": f"%y = stablehlo.iota dim = 1 : {HUGE}",
    "reshape": f"""%c = stablehlo.constant dense<1.5> : tensor<1000000000000xf32>
      %y = stablehlo.reshape %c : (tensor<1000000000000xf32>) -> {HUGE}""",
    "tosa": f"""%c = "tosa.const"() <{{values = dense<1.5> : {HUGE}}}> : () -> {HUGE}
      %y = tosa.exp %c : ({HUGE}) -> {HUGE}""",
}


def returning(name):
    return f"func.func @main() -> {HUGE} {{\n{SPLATS[name]}\nreturn %y : {HUGE}\n}}"


@pytest.mark.parametrize("name", SPLATS)
def test_a_splat_of_a_million_million_elements_takes_no_memory_to_read(name):
    pyre.parse(returning(name).replace("1000000000000", "4").replace("1000000", "2"))  # loads the dialects
    tracemalloc.start()
    text = str(pyre.parse(returning(name)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20 and len(text) < 2000


@pytest.mark.slow
def test_what_does_not_fit_in_memory_is_an_error_under_a_cap():
    code = """
import resource, sys
import pyre_nb as pyre
resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))
for source in sys.argv[1:]:
    for make in (pyre.compile, pyre.interpret):
        try:
            assert not any(make(source)().strides[:1])  # the interpreter may repeat one row
        except pyre.PyreError as error:
            assert ("memory" in str(error) or "allocate" in str(error)) and "internal" not in str(error), error
"""
    done = subprocess.run([sys.executable, "-c", code, *map(returning, SPLATS)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
