"""The simulator against arithmetic done another way, and its report."""

import math
from fractions import Fraction

import numpy as np
import pytest
from ml_dtypes import bfloat16

import pyre_nb as pyre
from pyre_nb.aievec.samples import sample
from pyre_nb.interpreter.machine import MEANINGS
from pyre_nb.ir.dialects import aievec, aievec_aie1
from pyre_nb.ir.dialects.aievec_cores import ROUNDINGS, SATURATIONS

UPD = "{index = 0 : i8, offset = 0 : i32}"


def test_every_op_has_a_meaning():
    assert {op.name for op in (*aievec.OPS, *aievec_aie1.OPS)} <= set(MEANINGS)


def rounded(x, mode):
    low, high = math.floor(x), math.ceil(x)
    if mode.startswith("half_") and x - low != high - x:
        return round(x)
    inner, outer = sorted((low, high), key=abs)
    even, odd = sorted((low, high), key=lambda n: n % 2)
    ways = {"floor": low, "down": low, "ceil": high, "up": high, "to_zero": inner, "from_zero": outer}
    return (ways | {"even": even, "odd": odd})[mode.removeprefix("half_")]


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_srs_under_every_mode(rounding):
    x = np.concatenate([np.arange(-12, 13, 1), [2**31 - 1, -(2**31), 509, 510, -514, -510, 1022]]).astype(np.int32)
    for sign in (0, 1):
        body = f"%n = arith.constant 2 : i32\n%r = aievec.srs %x, %n {{sign = {sign} : i32}} : <32xi32>, i32, <32xi8>"
        for saturation in SATURATIONS:
            expected = np.array([rounded(Fraction(int(n), 4), rounding) for n in x])
            if saturation != "none":
                expected = expected.clip(*((0, 255) if not sign else (-128 + (saturation == "symmetric"), 127)))
            found = pyre.simulate(sample("%x: <32xi32>", "<32xi8>", body), rounding=rounding, saturation=saturation)(x)
            assert (found == expected.astype(np.int8)).all()


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_floats_round_by_the_same_modes(rounding):
    steps = [Fraction(sign * n, 4) for sign in (1, -1) for n in range(512, 520)]  # bf16s from 128 are one apart
    body = "%n = arith.constant 0 : i32\n%r = aievec.srs %x, %n : <16xf32>, i32, <16xbf16>"
    found = pyre.simulate(sample("%x: <16xf32>", "<16xbf16>", body), rounding=rounding)(np.float32(steps))
    assert found.dtype == bfloat16 and found.astype(float).tolist() == [rounded(x, rounding) for x in steps]


@pytest.mark.parametrize(("lane", "count", "width"), [(16, 16, 48), (32, 8, 80), (16, 32, 32), (32, 16, 64)])
def test_an_accumulator_wraps_at_its_width(lane, count, width):
    x, wide = f"<{count}xi{lane}>", f"<{count}xi{width}>"
    for shift, expected in [(width - 2, 2 ** (width - 2)), (width - 1, -(2 ** (width - 1))), (width, 0)]:
        program = pyre.simulate(sample(f"%x: {x}", wide, f"%r = aievec.ups %x {{shift = {shift} : i8}} : {x}, {wide}"))
        assert program(np.ones(count, f"int{lane}")).tolist() == [expected] * count


def test_four_bit_weights():
    body = "%r = aievec.matmul %a, %b, %c : <4x16xi8>, <16x8xi4> into <4x8xi32>"
    program, rng = (
        pyre.simulate(sample("%a: <4x16xi8>, %b: <16x8xi4>, %c: <4x8xi32>", "<4x8xi32>", body)),
        np.random.default_rng(0),
    )
    a, b, c = (
        rng.integers(-128, 128, (4, 16), np.int8),
        rng.integers(-8, 8, (16, 8), np.int8),
        np.ones((4, 8), np.int32),
    )
    assert (program(a, b, c) == a.astype(int) @ b + 1).all() and (program.report.macs, program.report.lane_use) == (
        512,
        1,
    )
    with pytest.raises(pyre.ArgumentError, match="does not fit"):
        program(a, b + 1, c)


def copy(size, skew):
    body = f"""affine.for %i = {skew} to 64 step 32 {{
      %v = aievec.upd %x[%i] {UPD} : memref<{size}xi16>, <32xi16>
      %p = aievec.mul_elem %v, %v : <32xi16>, <32xi16>, <32xi32>
      %j = affine.apply affine_map<(i) -> (i - {skew})>(%i)
      vector.transfer_write %p, %y[%j] : <32xi32>, memref<64xi32>
    }}"""
    return pyre.simulate(sample(f"%x: memref<{size}xi16>, %y: memref<64xi32>", "", body))


def test_the_report_counts_one_call():
    program, x, y = copy(64, 0), np.arange(64, dtype=np.int16), np.zeros(64, np.int32)
    for _ in range(2):
        program(x, y)
        report = program.report
        assert (report.macs, report.loaded_bits, report.stored_bits, report.lane_use, report.cycles) == (
            64,
            1024,
            2048,
            0.5,
            8,
        )
    assert (y == x**2).all() and "estimate" in str(report) and not report.overreads and not report.unaligned


def test_a_read_past_the_end_is_reported_and_gives_poison():
    program, y = copy(60, 0), np.zeros(64, np.int32)
    program(np.ones(100, np.int16)[:60], y)  # the array goes on, but the buffer does not
    [load] = program.report.overreads
    assert (load.position.line, load.start, load.count, load.size) == (3, 32, 32, 60) and "32 to 63" in str(
        program.report
    )
    assert (y[:60] == 1).all() and (y[60:] == 0x7F7F**2).all()


def test_an_unaligned_read_is_reported():
    program = copy(80, 3)
    program(np.ones(80, np.int16), np.zeros(64, np.int32))
    assert [load.times for load in program.report.unaligned] == [2] and not program.report.overreads


def test_bad_calls():
    program, x = copy(64, 0), np.ones(64, np.int16)
    with pytest.raises(pyre.ArgumentError, match="writable"):
        program(x, np.broadcast_to(np.int32(0), 64))
    with pytest.raises(pyre.ArgumentError, match="overlaps"):
        program((y := np.ones(64, np.int32)).view(np.int16)[:64], y)
    source = sample("%x: <16xi32>", "<16xi32>", "%r = aievec.neg %x : <16xi32>")
    for keywords, legal in [
        ({"rounding": "up"}, "half_even"),
        ({"saturation": "on"}, "symmetric"),
        ({"target": "x"}, "aie2p"),
    ]:
        with pytest.raises(pyre.OptionError, match=legal):
            pyre.simulate(source, **keywords)
    with pytest.raises(pyre.PyreError, match="only on aie2 and aie2p"):
        pyre.simulate(source, target="aie")
