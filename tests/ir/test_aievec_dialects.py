"""The AI Engine ops print as they were written, and each core's verifier refuses what the core lacks."""

import re

import pytest

from pyre_nb.errors import ParseError
from pyre_nb.ir.dialects import aievec, aievec_aie1
from pyre_nb.ir.parser import parse
from pyre_nb.ir.printer import to_text

VALUES = {
    **{"b": "<64xi8>", "n": "<32xi8>", "h": "<32xi16>", "k": "<16xi16>", "w": "<16xi32>", "e": "<8xi32>"},
    **{"acc": "<32xi32>", "long": "<16xi64>", "a48": "<16xi48>", "bf": "<16xbf16>", "f": "<16xf32>", "ff": "<32xf32>"},
    **{"tile": "<8x8xi8>", "rows": "<4x8xi8>", "sums": "<4x8xi32>", "square": "<8x8xi32>"},
    **{"s": "i32", "mask": "ui32", "i": "index", "m": "memref<64xi16>"},
}
EVERY, LATER = "aie aie2 aie2p", "aie2 aie2p"
LINES = {
    "aievec.upd %m[%i], %h {index = 1 : i8, offset = 256 : i32} : memref<64xi16>, <32xi16>": EVERY,
    "aievec.ups %k {shift = 2 : i8} : <16xi16>, <16xi48>": "aie",
    "aievec.ups %b {shift = 0 : i8} : <64xi8>, <64xi32>": "aie2p",
    "aievec.ups %bf {shift = 0 : i8} : <16xbf16>, <16xf32>": LATER,
    "aievec.srs %acc, %s {sign = 0 : i32} : <32xi32>, i32, <32xi8>": LATER,
    "aievec.cast %w {isResAcc = true} : <16xi32>, <16xi32>": LATER,
    "aievec.pack %h : <32xi16>, <32xi8>": EVERY,
    "aievec.unpack %n : <32xi8>, <32xi16>": EVERY,
    **{f"aievec.{op} %w, %w : <16xi32>": LATER for op in ("add_elem", "sub_elem", "min", "max")},
    "aievec.add_elem %ff, %ff : <32xf32>": "aie2p",
    "aievec.min %e, %e : <8xi32>": "",
    "aievec.neg %f : <16xf32>": LATER,
    "aievec.mul_elem %n, %n : <32xi8>, <32xi8>, <32xi32>": LATER,
    "aievec.mac_elem %w, %w, %long {fmsub = true} : <16xi32>, <16xi32>, <16xi64>": LATER,
    "aievec.mul_conv %b, %b {M = 32 : i32, N = 8 : i32} : <64xi8>, <64xi8>, <32xi32>": LATER,
    "aievec.fma_conv %h, %h, %long {M = 16 : i32, N = 4 : i32} : <32xi16>, <32xi16>, <16xi64>": LATER,
    "aievec.matmul %rows, %tile, %sums : <4x8xi8>, <8x8xi8> into <4x8xi32>": "aie2",
    "aievec.matmul_aie2p %tile, %tile, %square : <8x8xi8>, <8x8xi8> into <8x8xi32>": "aie2p",
    "aievec.shift %w, %w, %s {isAcc = false} : <16xi32>, <16xi32>, i32, <16xi32>": LATER,
    "aievec.ext %w {index = 1 : i8} : <16xi32>, <8xi32>": EVERY,
    "aievec.concat %e, %e, %e, %e : <8xi32>, <32xi32>": EVERY,
    "aievec.broadcast %w {idx = 2 : i8} : <16xi32>, <16xi32>": LATER,
    "aievec.broadcast_scalar %s : i32, <16xi32>": LATER,
    "aievec.ext_elem %w, %s : <16xi32>, i32, i32": LATER,
    "aievec.shuffle %b, %b [t8_64x2_lo] : <64xi8>": LATER,
    "aievec.legacyshuffle %h {mode = 28 : i32} : <32xi16>, <32xi16>": LATER,
    'aievec.cmp %b, %b {pred = "slt"} : <64xi8>, <64xi8>, ui64': LATER,
    "aievec.sel %w, %w, %mask : <16xi32>, <16xi32>, ui32, <16xi32>": LATER,
    **{f"aievec.{op} %w, %w : <16xi32>, <16xi32>, <16xi32>": LATER for op in ("band", "bor", "bxor")},
    "aievec.bneg %w : <16xi32>": LATER,
    **dict.fromkeys(("aievec.exp %bf : <16xbf16>", "aievec.tanh %bf : <16xbf16>", "aievec.inv %f : <16xf32>"), "aie2p"),
    **{f"aievec_aie1.{op} %f, %f : <16xf32>, <16xf32>, <16xf32>": "aie" for op in ("add", "sub")},
    "aievec_aie1.mul %e, %e : <8xi32>, <8xi32>, <8xi80>": "aie",
    'aievec_aie1.mac %h, %k, %a48 {fmsub = true, xstart = "0", zstart = "0x1"} : <32xi16>, <16xi16>, <16xi48>': "aie",
    'aievec_aie1.select %w {select = "0", xstart = "3"} : <16xi32>, <16xi32>': "aie",
    "aievec_aie1.ext %w {index = 0 : i8} : <16xi32>, <8xi32>": "aie",
}


def spelt(text):
    return re.sub(r"(?<!\w)<", "vector<", text)


def module_of(line, target=None):
    arguments = ", ".join(f"%{name}: {type}" for name, type in VALUES.items())
    attributes = f'attributes {{aievec.target = "{target}"}}' if target else ""
    return parse(spelt(f"module {attributes} {{ func.func @f({arguments}) {{\n%r = {line}\nreturn }} }}"), "ops.mlir")


def test_every_op_has_a_line():
    assert {line.split()[0] for line in LINES} == {op.name for op in (*aievec.OPS, *aievec_aie1.OPS)}


@pytest.mark.parametrize("line", LINES)
def test_syntax_and_cores(line):
    module = module_of(line)
    assert spelt(line) in str(module) and str(parse(to_text(module, generic=True))) == str(module)
    for target in EVERY.split():
        if target in LINES[line].split():
            module_of(line, target)
        else:
            with pytest.raises(ParseError, match=r"ops\.mlir:2"):
                module_of(line, target)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("aievec.ups %w {shift = 0 : i8} : <16xi32>, <16xi32>", "must be the wider"),
        ("aievec.ups %k {shift = -1 : i8} : <16xi16>, <16xi32>", "cannot be negative"),
        ("aievec.srs %acc, %s : <32xi32>, i32, <16xi16>", "same number of lanes"),
        ("aievec.mul_elem %k, %k : <16xi16>, <16xi16>, <16xi32>", "one of vector<32xi8>"),
        ("aievec.matmul %tile, %tile, %square : <8x8xi8>, <8x8xi8> into <8x8xi32>", "4x8x8"),
        ("aievec.ext %w {index = 2 : i8} : <16xi32>, <8xi32>", "from 0 to 1"),
        ("aievec.ext %w : <16xi32>, <8xi32>", "needs the setting 'index'"),
        ("aievec.shuffle %b [t8_64x2_lo] : <64xi8>", "two operands"),
        ('aievec.cmp %w, %w {pred = "olt"} : <16xi32>, <16xi32>, ui32', "eq, ne, slt"),
        ("aievec.concat %e : <8xi32>, <8xi32>", "cannot have 1 operands"),
        ('aievec_aie1.select %w {xstart = "three"} : <16xi32>, <16xi32>', "decimal or hex"),
    ],
)
def test_mistakes(line, message):
    with pytest.raises(ParseError, match=message):
        module_of(line)
