"""The passes around the lowering, their options, and their errors."""

import itertools

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.aievec.indices import extremes, index_of, residue
from pyre_nb.aievec.pipelines import ConvertVectorToAIEVec
from pyre_nb.aievec.samples import filter_block, instructions, same_numbers, sample
from pyre_nb.errors import CompileError, OptionError, PyreWarning
from pyre_nb.interpreter.simulator import simulate
from pyre_nb.ir.parser import parse
from pyre_nb.ir.passes import ops_named

pytestmark = pytest.mark.filterwarnings("error::pyre_nb.errors.PyreWarning")
PIPELINES = ["canonicalize-vector-for-aievec", "lower-vector-to-aievec", "optimize-aievec", "convert-vector-to-aievec"]
CONVERT = "convert-vector-to-aievec{aie-target=aie2}"


def after(before, pipeline, **tolerance):
    module = parse(str(pyre.opt(str(before), pipeline, verify_each=True)))
    assert same_numbers(before, module, **tolerance), str(module)
    return module


@pytest.mark.parametrize("pipeline", PIPELINES)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("aie-target=aie3", "unknown AIE target 'aie3'; the targets are aie, aie2, aieml, aie2p"),
        ("aie-target=aie2 target-backend=c", "unknown target backend 'c'; the back ends are cpp, llvmir"),
        ("target-backend=llvmir", "not supported for AIEv1.*aie2 or aie2p"),
    ],
)
def test_targets_are_checked(pipeline, options, message):
    with pytest.raises(OptionError, match=message):
        pyre.opt(filter_block(2), f"{pipeline}{{{options}}}")


@pytest.mark.parametrize(
    "options", ["shift=-1", "shift=32", "zero-offset=-2", "dup-actor=3", "dup-factor=0", "dup-actor=1 dup-factor=2"]
)
def test_filter_options_are_checked(options):
    with pytest.raises(OptionError, match=options.partition("=")[0].replace("actor", "f?actor")):
        pyre.opt(filter_block(2), f"optimize-aievec{{{options}}}")


@pytest.mark.parametrize("target", ["aie", "aieml", "aie2p"])
def test_the_combined_pipeline_is_its_parts_through_text(target):
    module = filter_block(4)
    for name in PIPELINES[:3]:
        module = after(module, f"{name}{{aie-target={target}}}")
    whole = ConvertVectorToAIEVec(aie_target=target)(filter_block(4))
    assert (
        instructions(module)
        == instructions(whole)
        == instructions(after(whole, f"{PIPELINES[3]}{{aie-target={target}}}"))
    )


def test_a_module_is_lowered_for_one_core():
    with pytest.raises(CompileError, match="is for aie2, not aie; set aie-target=aie2"):
        pyre.opt(pyre.opt(filter_block(4), CONVERT), "convert-vector-to-aievec")
    with pytest.raises(pyre.PyreError, match="only on aie2 and aie2p") as caught:
        pyre.opt(sample("%x: <16xi32>", "<16xi32>", "%r = aievec.max %x, %x : <16xi32>"), "convert-vector-to-aievec")
    assert "internal" not in str(caught.value)


READ = "%r = vector.transfer_read %m[%i], %pad"
SLICE = "%r = vector.extract_strided_slice %x {offsets = [1], strides = [1], sizes = "


@pytest.mark.parametrize(
    ("target", "arguments", "result", "body", "legal"),
    [
        (
            "aie2",
            "%m: memref<64xi32>",
            "<7xi32>",
            READ + " {in_bounds = [true]} : memref<64xi32>, <7xi32>",
            "128, 256, 512",
        ),
        ("aie2", "%m: memref<64xi32>, %k: <8xi1>", "<8xi32>", READ + ", %k : memref<64xi32>, <8xi32>", "no mask"),
        ("aie", "%m: tensor<64xi32>", "<8xi32>", READ + " : tensor<64xi32>, <8xi32>", "in a memref"),
        ("aie", "%x: <32xi8>", "<16xi8>", SLICE + "[16]} : <32xi8> to <16xi8>", "16 or 32 bits"),
        ("aie2", "%x: <16xi32>", "<3xi32>", SLICE + "[3]} : <16xi32> to <3xi32>", "128, 256, 512"),
        (
            "aie2p",
            "%x: <3x5xi32>",
            "<5x3xi32>",
            "%r = vector.transpose %x, [1, 0] : <3x5xi32> to <5x3xi32>",
            "rows and columns",
        ),
    ],
)
def test_what_cannot_be_lowered_says_what_can(target, arguments, result, body, legal):
    with pytest.raises(CompileError, match=f"sample.mlir:2:.*cannot be lowered for {target}; .*{legal}"):
        ConvertVectorToAIEVec(aie_target=target)(sample(f"{arguments}, %i: index, %pad: i32", result, body))


@pytest.mark.parametrize("pipeline", ["lower-vector-to-aievec", "convert-vector-to-aievec"])
def test_a_read_that_may_need_its_padding_warns(pipeline):
    body = "%i = arith.constant 8 : index\n" + READ + " : memref<SIZExi32>, <8xi32>"
    after(sample("%m: memref<16xi32>, %pad: i32", "<8xi32>", body.replace("SIZE", "16")), pipeline)
    with pytest.warns(PyreWarning, match="sample.mlir:3:.*assumed to be in bounds"):
        pyre.opt(sample("%m: memref<12xi32>, %pad: i32", "<8xi32>", body.replace("SIZE", "12")), pipeline)


def test_an_unaligned_store_warns():
    body = "%i = arith.constant 3 : index\nvector.transfer_write %v, %m[%i] : <16xi32>, memref<64xi32>"
    with pytest.warns(PyreWarning, match="sample.mlir:3:.*multiple of 8 elements"):
        pyre.opt(sample("%m: memref<64xi32>, %v: <16xi32>", "", body), CONVERT)


@pytest.mark.parametrize(("start", "step", "factor"), list(itertools.product([0, 3], [1, 4, 8], [1, 2, -1])))
def test_what_is_known_of_an_index_is_true(start, step, factor):
    loop = (
        f"affine.for %i = {start} to 30 step {step} {{ %at = affine.apply affine_map<(i) -> (i * {factor} + 5)>(%i) }}"
    )
    index = index_of(next(ops_named(sample("", "", loop), "affine.apply")).results[0])
    values = [i * factor + 5 for i in range(start, 30, step)]
    residues = {value % 8 for value in values}
    assert extremes(index) == (min(values), max(values)) and residue(index, 8) == (
        residues.pop() if len(residues) == 1 else None
    )


@pytest.mark.parametrize(("target", "backend"), [("aie", "cpp"), ("aie2", "cpp"), ("aie2p", "llvmir")])
def test_a_whole_kernel_on_subviews(target, backend):
    tile = "memref<1x32xi16, strided<[96, 1], offset: ?>>"
    before = sample(
        "%x: memref<4x96xi16>, %h: memref<2xi16>, %y: memref<4x64xi16>",
        "",
        f"""
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %c16 = arith.constant 16 : index
      %c64 = arith.constant 64 : index
      %pad = arith.constant 0 : i16
      scf.for %i = %c0 to %c4 step %c1 {{
        scf.for %j = %c0 to %c64 step %c16 {{
          %tile = memref.subview %x[%i, %j] [1, 32] [1, 1] : memref<4x96xi16> to {tile}
          %a = vector.transfer_read %tile[%c0, %c0], %pad : {tile}, <16xi16>
          %b = vector.transfer_read %tile[%c0, %c1], %pad : {tile}, <16xi16>
          %g = vector.transfer_read %h[%c1], %pad
            {{in_bounds = [true], permutation_map = affine_map<(i) -> (0)>}} : memref<2xi16>, <16xi16>
          %p = arith.muli %b, %g : <16xi16>
          %s = arith.subi %a, %p : <16xi16>
          vector.transfer_write %s, %y[%i, %j] : <16xi16>, memref<4x64xi16>
        }}
      }}""",
    )
    module = ConvertVectorToAIEVec(aie_target=target, target_backend=backend)(before)
    x, h, y = (np.random.default_rng(0).integers(-(2**15), 2**15, shape, np.int16) for shape in ((4, 96), 2, (4, 64)))
    simulate(module)(x, h, y)
    assert np.array_equal(y, x[:, :64] - x[:, 1:65] * h[1])
    assert "subview" not in str(module) and str(module).index("%h[") < str(module).index("scf.for")


COPY = """
  %a = memref.alloc() : memref<16xi32>
  %b = memref.alloc() : memref<16xi32>
  vector.store %v, %a[%i] : memref<16xi32>, <16xi32>
  memref.copy %a, %b : memref<16xi32> to memref<16xi32>
  BETWEEN
  memref.dealloc %a : memref<16xi32>
  %r = vector.load %b[%i] : memref<16xi32>, <16xi32>"""


@pytest.mark.parametrize("pipeline", ["aievec-copy-removal", "canonicalize-vector-for-aievec"])
@pytest.mark.parametrize("between", ["", "memref.store %s, %a[%i] : memref<16xi32>"])
def test_copy_removal(pipeline, between):
    module = after(sample("%v: <16xi32>, %i: index, %s: i32", "<16xi32>", COPY.replace("BETWEEN", between)), pipeline)
    assert str(module).count("memref.alloc") - 1 == str(module).count("memref.copy") == bool(between)


def test_a_store_through_a_view_is_not_forwarded_past():
    body = """%m = memref.alloc() : memref<16xi32>
      %view = memref.cast %m : memref<16xi32> to memref<?xi32>
      vector.transfer_write %v, %m[%i] {in_bounds = [true]} : <16xi32>, memref<16xi32>
      memref.store %pad, %view[%i] : memref<?xi32>
      %r = vector.transfer_read %m[%i], %pad {in_bounds = [true]} : memref<16xi32>, <16xi32>"""
    assert "upd" in instructions(after(sample("%v: <16xi32>, %i: index, %pad: i32", "<16xi32>", body), CONVERT))


def test_split_chains_keep_their_shift_and_sign():
    body = """%shift = arith.constant 2 : i32
      %out = memref.alloc() : memref<64xi16>
      %v = vector.load %m[%i] : memref<64xi16>, <64xi16>
      %wide = aievec.ups %v {shift = 3 : i8} : <64xi16>, <64xi32>
      %narrow = aievec.srs %wide, %shift {sign = 0 : i32, aievec.saturation = "saturate"} : <64xi32>, i32, <64xi16>
      vector.store %narrow, %out[%i] : memref<64xi16>, <64xi16>
      %r = vector.load %out[%i] : memref<64xi16>, <64xi16>"""
    module = after(sample("%m: memref<64xi16>, %i: index", "<64xi16>", body), "aievec-split-load-ups-chains")
    assert instructions(module) == ["ups", "ups", "srs", "srs"]


def test_the_bodies_of_linalg_ops_are_left_alone():
    body = """%r = linalg.map ins(%x : tensor<4xi32>) outs(%x : tensor<4xi32>) (%in: i32, %out: i32) {
        %zero = arith.constant 0 : i32
        %y = arith.maxsi %in, %zero : i32
        linalg.yield %y : i32
      }"""
    assert not instructions(after(sample("%x: tensor<4xi32>", "tensor<4xi32>", body), CONVERT))


def test_a_scalable_vector_is_left_alone():
    type = "vector<[16]xi32>"
    body = (
        f"%s = vector.broadcast %x : i32 to {type}\n%p = arith.muli %s, %s : {type}\n%r = arith.maxsi %p, %s : {type}"
    )
    assert not instructions(pyre.opt(sample("%x: i32", type, body), CONVERT))


@pytest.mark.parametrize("type", ["<3xi32>", "<2x8xi32>", "<16xi32>"])
def test_a_splat_read_of_any_shape(type):
    zeros = ", ".join("0" * type.count("x"))
    layout = f"{{in_bounds = [{zeros.replace('0', 'true')}], permutation_map = affine_map<(i, j) -> ({zeros})>}}"
    body = (
        f"%i = arith.constant 1 : index\n%r = vector.transfer_read %m[%i, %i], %pad {layout} : memref<2x16xi32>, {type}"
    )
    assert "transfer_read" not in str(after(sample("%m: memref<2x16xi32>, %pad: i32", type, body), CONVERT))


def test_a_read_of_a_subview_that_drops_a_dimension():
    row = "memref<16xi32, strided<[1], offset: 67>>"
    body = f"""%row = memref.subview %m[2, 3] [1, 16] [1, 1] : memref<3x32xi32> to {row}
      %i = arith.constant 2 : index
      %r = vector.transfer_read %row[%i], %pad : {row}, <8xi32>"""
    module = after(sample("%m: memref<3x32xi32>, %pad: i32", "<8xi32>", body), CONVERT)
    assert "subview" not in str(module) and "shift" in instructions(module)


def test_emulation_stands_alone():
    before = sample("%x: <16xf32>, %y: <16xf32>", "<16xf32>", "%r = arith.mulf %x, %y : <16xf32>")
    module = after(before, "aievec-bf16-emulation", tolerance=3 * 2**-8)
    assert "bf16" in str(module) and not same_numbers(before, module)


@pytest.mark.parametrize(("up", "down", "folds"), [(0, 0, True), (3, 3, True), (3, 2, False), (20, 20, False)])
def test_a_trip_into_the_accumulator_folds_only_if_it_changes_nothing(up, down, folds):
    body = f"""%down = arith.constant {down} : i32
      %wide = aievec.ups %x {{shift = {up} : i8}} : <32xi16>, <32xi32>
      %r = aievec.srs %wide, %down : <32xi32>, i32, <32xi16>"""
    assert (not instructions(after(sample("%x: <32xi16>", "<32xi16>", body), CONVERT))) == folds


@pytest.mark.parametrize(("narrow", "wide"), [("i16", "i32"), ("bf16", "f32")])
def test_a_trip_out_of_the_accumulator_stays_if_it_can_be_seen(narrow, wide):
    body = f"""%zero = arith.constant 0 : i32
      %narrow = aievec.srs %x, %zero : <16x{wide}>, i32, <16x{narrow}>
      %r = aievec.ups %narrow {{shift = 0 : i8}} : <16x{narrow}>, <16x{wide}>"""
    assert instructions(after(sample(f"%x: <16x{wide}>", f"<16x{wide}>", body), CONVERT)) == ["srs", "ups"]


@pytest.mark.parametrize(("lane", "left"), [(2, ["broadcast"]), (14, ["shift", "broadcast"])])
def test_a_splat_is_taken_from_before_a_shift(lane, left):
    body = f"""%bytes = arith.constant 12 : i32
      %s = aievec.shift %x, %y, %bytes {{isAcc = false}} : <16xi32>, <16xi32>, i32, <16xi32>
      %r = aievec.broadcast %s {{idx = {lane} : i8}} : <16xi32>, <16xi32>"""
    assert (
        instructions(after(sample("%x: <16xi32>, %y: <16xi32>", "<16xi32>", body), "optimize-aievec{aie-target=aie2}"))
        == left
    )
