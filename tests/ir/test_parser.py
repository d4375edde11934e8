"""Reading and printing: constants to the bit, positions, and errors for bad text."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.dialects.builtin import TensorType, bf16, f16, f32, f64

from pyre_nb.errors import ParseError
from pyre_nb.ir.dense import DenseAttr, bits_of, dtype_of
from pyre_nb.ir.locations import position_of, source_names
from pyre_nb.ir.parser import parse, parse_file
from pyre_nb.ir.passes import all_ops
from pyre_nb.ir.printer import to_text


def constant(literal, rest=""):
    return parse(f"%c = arith.constant {literal}\n{rest}").body.block.first_op.value


def error_of(text):
    with pytest.raises(ParseError) as caught:
        parse(text, "in.mlir")
    return caught.value


@pytest.mark.parametrize(
    ("literal", "bits"),
    [
        ("dense<0xFF800000> : tensor<2xf32>", [0xFF800000] * 2),
        ("dense<[0.0, -0.0]> : tensor<2xf32>", [0, 0x80000000]),
        ("dense<[0x7F800001, 1.0e-45]> : tensor<2xf32>", [0x7F800001, 1]),
        ("dense<[1.0e+9, 0.1]> : tensor<2xf16>", [0x7C00, 0x2E66]),
        ("dense<[0x7FC1, 0.1]> : vector<2xbf16>", [0x7FC1, 0x3DCD]),
        ('dense<"0x0000803F000000C0"> : tensor<2xf32>', [0x3F800000, 0xC0000000]),
        ('dense<"0x0100"> : tensor<2xi16>', [1, 1]),
        ('dense<"0x0001"> : tensor<2xi1>', [0, 1]),
        ('dense<"0x02"> : tensor<2xi1>', [0, 1]),
        ("dense<[255, -128]> : tensor<2xi8>", [255, 128]),
        ("dense<[18446744073709551615, -1]> : tensor<2xi64>", [2**64 - 1] * 2),
        ("dense<[true, // a > b\n false]> : tensor<2xi1>", [1, 0]),
        ("dense<> : tensor<0xf32>", []),
    ],
)
def test_dense_literals_are_exact(literal, bits):
    value = constant(literal)
    assert bits_of(value.array).tolist() == bits
    assert constant(str(value)) == value


@settings(max_examples=60, deadline=None)
@given(st.sampled_from([f16, bf16, f32, f64]), st.binary(min_size=24, max_size=24))
def test_any_bits_survive_printing(element, memory):
    array = np.frombuffer(memory, dtype_of(element))
    dense = DenseAttr.of(array, TensorType(element, array.shape))
    assert constant(str(dense)) == dense
    scalar = constant(f"0x{bits_of(array)[0]:X} : {element}")
    assert constant(str(scalar)) == scalar


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("element", "bits"), [("bf16", "0x7F81"), ("f16", "0x7C01"), ("f32", "0x7F800001")])
def test_a_signalling_nan_prints_without_a_warning(element, bits):
    constant = f"dense<[{bits}, 1.0]> : tensor<2x{element}>"
    assert constant in str(parse(f"%x = arith.constant {constant}"))


def test_a_splat_stays_small():
    module = parse("%c = arith.constant dense<1.5> : tensor<100000x100000xf32>")
    assert module.body.block.first_op.value.stored.nbytes == 4 and len(str(module)) < 120


def test_large_constants_print_once_as_resources():
    line = f"arith.constant dense<{np.arange(200.0).reshape(10, 20).tolist()}> : tensor<10x20xf32>"
    module = parse(f"%a = {line}\n%b = {line}")
    text = str(module)
    assert text.count('"0x40000000') == 1 and f"{module}" == text == str(parse(text))
    assert parse(text).is_structurally_equivalent(module)
    assert "__elided__" in to_text(module) and "left out" in error_of(to_text(module)).message


def test_resources_of_the_same_name_in_two_files_are_kept_apart():
    table = '{{-# dialect_resources: {{ builtin: {{ w: "0x01000000{}" }} }} #-}}'
    values = [constant("dense_resource<w> : tensor<2xi8>", table.format(data)) for data in ("0102", "0304")]
    assert [value.array.tolist() for value in values] == [[1, 2], [3, 4]]


def test_clashing_names_print_apart():
    module = parse("%a = arith.constant 1 : i8\n%b = arith.constant 2 : i8\n%c = arith.constant 3 : i8")
    for op, hint in zip(module.ops, ["x", "x_1_1", "x"], strict=True):
        op.results[0].name_hint = hint
    assert parse(str(module)).is_structurally_equivalent(module)


def test_every_op_has_a_position():
    module = parse(
        """func.func @f(%c: i1 loc(#later)) {
  scf.if %c {
  } loc(#later)
  "func.return"() : () -> () loc(unknown)
}
#place = loc("net.py":7:3 to 8:1)
#later = loc(callsite(fused<"why">[#place] at #place))""",
        "in.mlir",
    )
    assert [str(position_of(op)) for op in all_ops(module)] == [f"in.mlir:{at}" for at in ("1:1", "2:3", "2:3", "4:3")]
    assert source_names(all_ops(module)[1]) == ["in.mlir:2:3", "net.py:7:3"]
    parse(to_text(module, locations=True))


def test_unknown_attributes_and_types_are_kept():
    module = parse("""#inner = #hal.executable.target<"llvm-cpu", {a = "x>y"}>
func.func private @f(!hal.buffer_view) attributes {t = #hal.device.target<[#inner]> : !hal.device, u = #foo<bar 1>}""")
    assert '<[#hal.executable.target<"llvm-cpu", {a = "x>y"}>]> : !hal.device' in str(module)
    assert str(parse(str(module))) == str(module)


@pytest.mark.parametrize("text", ["", " \n", "// nothing", "module {}", "\ufeffmodule {}"])
def test_an_empty_program_is_an_empty_module(text):
    assert not parse(text).ops


def body(*lines):
    return "func.func @f(%x: f32, %n: i32) {\n" + "\n".join(lines) + "\nreturn\n}"


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        (body("%y = arith.addz %x, %x : f32"), "2:6", "did you mean 'arith.add"),
        (body("%y = airth.addf %x, %x : f32"), "2:6", "did you mean 'arith.addf'"),
        (body('%y = "quux.thing"() : () -> f32'), "2:6", "dialect 'quux' is not supported"),
        (body("%y = arith.addf %x, %n : f32"), "2:21", "%n has type i32, but is used as f32"),
        (body("%y = arith.addf %n, %n : i32"), "2:6", "arith.addf"),
        (body("%y = arith.addf %x, %z : f32"), "2:21", "%z is not defined"),
        (body("%y = arith.addf %x, %y : f32"), "2:6", "not yet defined"),
        (body("%x = arith.addf %x, %x : f32"), "2:1", "already defined"),
        (body("%y = arith.addf %x, %x f32"), "2:24", "expected"),
        (body("%y = arith.constant 300 : i8"), "2:21", "300"),
        (body("%y = arith.constant dense<[1, 300]> : tensor<2xi8>"), "2:26", "300 does not fit in i8"),
        (body("%y = arith.constant dense<[1.5]> : tensor<1xi8>"), "2:26", "expected an integer"),
        (body("%y = arith.constant dense<[[1], [2]]> : tensor<1x2xi8>"), "2:26", "brackets"),
        (body("%y = arith.constant dense<[1]> : tensor<9999999999xi8>"), "2:26", "9999999999 elements"),
        (body("%y = arith.constant dense<1> : tensor<?xi8>"), "2:26", "static shape"),
        (body('%y = arith.constant dense<"0x010"> : tensor<2xi8>'), "2:26", "hexadecimal"),
        (body("%y = arith.constant dense_resource<w> : tensor<2xi8>"), "2:36", "no entry 'w'"),
        (body('cf.assert %x, "' + "a" * 200), "2:15", "never closed"),
        (body("%y = arith.negf %x : f32 loc(#gone)"), "2:30", "never defined"),
        (body("%y = arith.constant 1.5 : i8"), "2:21", "integer type"),
        (body("%y = arith.constant 99999999999999999999 : index"), "2:21", "does not fit"),
        (body("%y = arith.constant 1.0 : f80"), "2:21", "not supported"),
        (body("return"), "2:1", "no op may follow"),
        (body("func.call @g() : () -> ()"), "2:1", "@g"),
        (body("§"), "2:1", "unexpected character"),
        (body() + "\n" + body(), "5:1", "already taken"),
        (body()[:-1], "3:7", "the file ends here"),
        ("func.func @f() {\n%a = arith.constant 1 : i8\n}", "1:1", "terminator"),
        ("func.func @f() -> i8 {\nreturn\n}", "2:1", "func.return"),
        ("%a = arith.constant 1 : i8\nfunc.func @f() -> i8 {\nreturn %a : i8\n}", "3:1", "out of scope"),
        ("module {" * 500, "1:520", "nested more than"),
        ("#a = " + "[" * 5000, "1:70", "nested more than"),
        ("#a = loc(#a)", "1:10", "nested more than"),
        ("#a = affine_map<(d0) -> (d0 mod 0)>", "1:29", "must be positive"),
    ],
    ids=lambda value: value[-40:],
)
def test_errors_give_the_place_and_the_cause(text, place, cause):
    error = error_of(text)
    assert str(error).startswith(f"in.mlir:{place}: error: ") and cause in error.message
    assert str(error).endswith("^")


def test_a_deep_expression_is_refused():
    assert "nested" in error_of("#a = affine_map<(d0) -> " + "(" * 5000).message


def test_files(tmp_path):
    path = tmp_path / "in.mlir"
    path.write_bytes(b"\xef\xbb\xbfmodule {\r\n  oops\r\n}\r\n")
    with pytest.raises(ParseError, match=r"in.mlir:2:3: error: unknown op 'oops'\n  oops\n  \^"):
        parse_file(path)
    for data, cause in [(b"ML\xefR\x0d", "bytecode"), (b"\x08\xff\x00", "not UTF-8")]:
        path.write_bytes(data)
        with pytest.raises(ParseError, match=cause):
            parse_file(path)
    with pytest.raises(ParseError, match="cannot read"):
        parse_file(tmp_path)
