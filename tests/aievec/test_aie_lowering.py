"""Each lowering gives the instructions that it should, and the simulator then gives the interpreter's numbers."""

import itertools
import warnings

import numpy as np
import pytest

from pyre_nb.aievec.pipelines import ConvertVectorToAIEVec
from pyre_nb.aievec.samples import filter_block, instructions, random_value, same_numbers, sample
from pyre_nb.errors import CompileError, PyreWarning
from pyre_nb.interpreter.program import interpret
from pyre_nb.interpreter.simulator import simulate
from pyre_nb.ir.dialects.aievec_cores import AIE2, AIE2P, THROUGH_BFP16
from pyre_nb.ir.parser import parse
from pyre_nb.ir.passes import all_ops

pytestmark = pytest.mark.filterwarnings("error::pyre_nb.errors.PyreWarning")
LATER = [("aie2", "cpp"), ("aie2", "llvmir"), ("aie2p", "cpp"), ("aie2p", "llvmir")]
TARGETS = [("aie", "cpp"), *LATER]
WIDTHS = {"i8": 8, "i16": 16, "i32": 32, "i64": 64, "bf16": 16, "f32": 32}


def some(cases, every):
    """`cases`, of which all but one in `every` are slow."""
    return [pytest.param(*case, marks=[pytest.mark.slow] * bool(i % every)) for i, case in enumerate(cases)]


def convert(before, target="aie2", backend="cpp", tolerance=0, **options):
    """`before`, lowered, printed and parsed again. Its numbers must not have changed."""
    after = parse(str(ConvertVectorToAIEVec(aie_target=target, target_backend=backend, **options)(before.clone())))
    assert same_numbers(before, after, tolerance=tolerance), f"{before}\n{after}"
    return after


def leftovers(module):
    """The arithmetic on vectors that is not in AI Engine ops."""
    free = ("arith.constant", "vector.shape_cast", "vector.transfer_write")
    ops = [op for op in all_ops(module) if op.name.startswith(("arith.", "vector.", "math.")) and op.name not in free]
    return [op.name for op in ops if any("vector" in str(type) for type in (*op.operand_types, *op.result_types))]


def lanewise(op, type, count=2):
    names = ["%x", "%y", "%z"][:count]
    return sample(", ".join(f"{name}: {type}" for name in names), type, f"%r = {op} {', '.join(names)} : {type}")


BINARY = {
    **{
        op: (name, ["i8", "i16", "i32"])
        for op, name in [("addi", "add_elem"), ("subi", "sub_elem"), ("muli", "mul_elem")]
    },
    **{op: (name, ["i8", "i16", "i32"]) for op, name in [("minsi", "min"), ("maxsi", "max")]},
    **{op: (name, ["i8", "i16", "i32"]) for op, name in [("andi", "band"), ("ori", "bor"), ("xori", "bxor")]},
    **{op: (name, ["bf16", "f32"]) for op, name in [("addf", "add_elem"), ("subf", "sub_elem"), ("mulf", "mul_elem")]},
    **{op: (name, ["bf16", "f32"]) for op, name in [("minimumf", "min"), ("maximumf", "max"), ("negf", "neg")]},
}


@pytest.mark.parametrize(
    ("op", "element", "size", "target"),
    some(
        [(op, e, s, t) for op in BINARY for e in BINARY[op][1] for s in (256, 512, 1024) for t in ("aie2", "aie2p")], 7
    ),
)
def test_lanewise_arithmetic(op, element, size, target):
    after = convert(lanewise(f"arith.{op}", f"<{size // WIDTHS[element]}x{element}>", 1 if op == "negf" else 2), target)
    if op in ("andi", "ori", "xori") and size == 256:
        assert not instructions(after)
    else:
        assert BINARY[op][0] in instructions(after) and not leftovers(after)


@pytest.mark.parametrize("type", ["<16xi8>", "<16xi16>", "<32xi16>", "<8xi32>", "<2x8xi32>", "<8xf32>", "<48xf32>"])
@pytest.mark.parametrize("op", ["add", "sub", "mul"])
def test_first_generation_arithmetic(op, type):
    assert op in instructions(convert(lanewise(f"arith.{op}{'f' if 'f32' in type else 'i'}", type), "aie"))


@pytest.mark.parametrize("type", ["<7xi32>", "<2xi32>", "<8xf64>", "<16xf16>", "<16xindex>", "<128xi1>", "i32"])
@pytest.mark.parametrize("target", ["aie", "aie2"])
def test_other_shapes_stay(type, target):
    for op in ("add", "mul"):
        assert not instructions(convert(lanewise(f"arith.{op}{'f' if 'xf' in type else 'i'}", type), target))


def test_xor_with_ones_is_a_negation():
    body = "%ones = arith.constant dense<-1> : <32xi16>\n%r = arith.xori %ones, %x : <32xi16>"
    assert instructions(convert(sample("%x: <32xi16>", "<32xi16>", body))) == ["bneg"]


CONVERSIONS = [*itertools.permutations(["i8", "i16", "i32", "i64"], 2), ("bf16", "f32"), ("f32", "bf16")]


@pytest.mark.parametrize(
    ("source", "result", "shape", "target"),
    some([(*c, s, t) for c in CONVERSIONS for s in ("16", "32", "48", "8x8") for t in ("aie", "aie2", "aie2p")], 7),
)
def test_conversions(source, result, shape, target):
    op = [["trunci", "extsi"], ["truncf", "extf"]]["f" in source][WIDTHS[result] > WIDTHS[source]]
    x, y = f"<{shape}x{source}>", f"<{shape}x{result}>"
    after = convert(sample(f"%x: {x}", y, f"%r = arith.{op} %x : {x} to {y}"), target)
    assert (f"arith.{op}" in str(after)) == (target == "aie" and ("f" in source or "i64" in (source, result)))


@pytest.mark.parametrize("op", ["sitofp", "uitofp", "fptosi", "fptoui"])
def test_llvm_converts_to_and_from_floats_a_lane_at_a_time(op):
    x, y = ("<4x4xi32>", "<4x4xf32>")[:: 1 if op.endswith("fp") else -1]
    before = sample(f"%x: {x}", y, f"%r = arith.{op} %x : {x} to {y}")
    after = ConvertVectorToAIEVec(aie_target="aie2p", target_backend="llvmir")(before.clone())
    values = np.arange(16).reshape(4, 4).astype(np.int32 if op.endswith("fp") else np.float32)
    assert str(after).count(f"arith.{op}") == 16 and (simulate(after)(values) == interpret(before)(values)).all()


@pytest.mark.parametrize(
    ("narrow", "wide", "count", "op", "target"),
    some(
        [
            (*types, count, op, target)
            for types in [("i8", "i16"), ("i8", "i32"), ("i16", "i32"), ("i16", "i64"), ("i32", "i64"), ("bf16", "f32")]
            for count in (16, 32, 64)
            for op in ("add", "sub")
            for target in ("aie", "aie2", "aie2p")
            if target != "aie" or not {"bf16", "i64"} & set(types)
        ],
        7,
    ),
)
def test_widening_multiply_add(narrow, wide, count, op, target):
    x, y, kind = f"<{count}x{narrow}>", f"<{count}x{wide}>", "f" if wide == "f32" else "i"
    extend = "extf" if kind == "f" else "extsi"
    body = f"""%a = arith.{extend} %x : {x} to {y}
      %b = arith.{extend} %y : {x} to {y}
      %p = arith.mul{kind} %a, %b : {y}
      %r = arith.{op}{kind} %z, %p : {y}"""
    after = convert(sample(f"%x: {x}, %y: {x}, %z: {y}", y, body), target)
    assert {"mac", "mac_elem"} & set(instructions(after)) and not set(leftovers(after)) - {"vector.shuffle"}


def test_zero_extended_factors_are_not_taken_for_signed():
    body = "%a = arith.extui %x : <32xi8> to <32xi32>\n%r = arith.muli %a, %a : <32xi32>"
    assert "mul_elem" in instructions(convert(sample("%x: <32xi8>", "<32xi32>", body)))


@pytest.mark.parametrize(("number", "factor"), [(-128, "32xi8"), (128, "32xi16"), (40000, "16xi32")])
def test_a_constant_factor_is_as_narrow_as_its_value(number, factor):
    body = f"""%a = arith.extsi %x : <32xi8> to <32xi32>
      %c = arith.constant dense<{number}> : <32xi32>
      %r = arith.muli %a, %c : <32xi32>"""
    [product, *_] = [op for op in all_ops(convert(sample("%x: <32xi8>", "<32xi32>", body))) if "mul_elem" in op.name]
    assert str(product.operands[0].type) == f"vector<{factor}>"


@pytest.mark.parametrize(("target", "backend"), LATER)
@pytest.mark.parametrize(
    "body", ["%r = vector.fma %x, %y, %z : T", "%p = arith.mulf %x, %y : T\n%r = arith.addf %p, %z : T"]
)
def test_bf16_multiply_add_is_within_two_roundings(body, target, backend):
    before = sample("%x: <32xbf16>, %y: <32xbf16>, %z: <32xbf16>", "<32xbf16>", body.replace("T", "<32xbf16>"))
    after, rng = (
        ConvertVectorToAIEVec(aie_target=target, target_backend=backend)(before.clone()),
        np.random.default_rng(0),
    )
    arguments = [random_value(type, rng) for type in before.body.block.first_op.function_type.inputs]
    (x, y, _), found = (a.astype(float) for a in arguments), simulate(after)(*arguments).astype(float)
    assert "mac_elem" in instructions(after)
    assert (abs(found - interpret(before)(*arguments).astype(float)) <= 2**-8 * abs(x * y) + 2**-7 * abs(found)).all()


def test_f32_fma_needs_bf16_factors_or_emulation():
    with pytest.raises(CompileError, match=r"(?s)sample.mlir:2:.*must be bf16"):
        convert(lanewise("vector.fma", "<16xf32>", 3))
    assert "mac_elem" in instructions(
        convert(lanewise("vector.fma", "<16xf32>", 3), tolerance=2**-4, bf16_emulation=True)
    )
    body = "%a = arith.extf %x : <16xbf16> to <16xf32>\n%r = vector.fma %a, %a, %z : <16xf32>"
    assert instructions(convert(sample("%x: <16xbf16>, %z: <16xf32>", "<16xf32>", body))) == ["mac_elem"]


PREDICATES = {"i": "eq ne slt sle sgt sge ult ule ugt uge", "f": "oeq une olt ole ogt oge ult ule ugt uge"}


@pytest.mark.parametrize(
    ("predicate", "count", "compared", "chosen"),
    some(
        [
            (predicate, *types)
            for types in [
                (64, "i8", "i8"),
                (16, "i16", "i16"),
                (32, "i32", "i8"),
                (32, "bf16", "f32"),
                (16, "f32", "f32"),
            ]
            for predicate in PREDICATES["f" if "f" in types[1] else "i"].split()
        ],
        3,
    ),
)
def test_compare_and_select(predicate, count, compared, chosen):
    x, y = f"<{count}x{compared}>", f"<{count}x{chosen}>"
    body = f"%c = arith.cmp{'f' if 'f' in compared else 'i'} {predicate}, %a, %b : {x}\n"
    before = sample(
        f"%a: {x}, %b: {x}, %x: {y}, %y: {y}", y, body + f"%r = arith.select %c, %x, %y : <{count}xi1>, {y}"
    )
    after, rng = convert(before), np.random.default_rng(1)
    assert {"cmp", "sel"} <= set(instructions(after)) and not leftovers(after)
    a, b, *rest = (random_value(type, rng) for type in before.body.block.first_op.function_type.inputs)
    a[:4], a[5] = b[:4], np.nan if "f" in compared else 0
    assert np.array_equal(simulate(after)(a, b, *rest), interpret(before)(a, b, *rest))


def test_a_mask_may_come_from_outside_or_leave():
    convert(sample("%x: <32xi16>, %y: <32xi16>", "<32xi1>", "%r = arith.cmpi sge, %x, %y : <32xi16>"))
    convert(
        sample("%c: <64xi1>, %x: <64xi8>, %y: <64xi8>", "<64xi8>", "%r = arith.select %c, %x, %y : <64xi1>, <64xi8>")
    )


def test_what_treats_nan_otherwise_warns():
    with pytest.warns(PyreWarning, match=r"sample.mlir:2:.*maxnumf.*NaN"):
        convert(lanewise("arith.maxnumf", "<16xf32>"))
    with pytest.warns(PyreWarning, match="'one'"):
        convert(sample("%x: <16xf32>, %y: <16xf32>", "<16xi1>", "%r = arith.cmpf one, %x, %y : <16xf32>"))
    convert(sample("%x: <16xf32>, %y: <16xf32>", "<16xf32>", "%r = arith.maxnumf %x, %y fastmath<nnan> : <16xf32>"))


@pytest.mark.parametrize("target", ["aie", "aie2", "aie2p"])
@pytest.mark.parametrize(("count", "element"), [(64, "i8"), (32, "i16"), (16, "i32")])
def test_shift_by_a_splat(count, element, target):
    type = f"<{count}x{element}>"
    body = f"""%seven = arith.constant 7 : {element}
      %n = arith.andi %s, %seven : {element}
      %splat = vector.broadcast %n : {element} to {type}
      %r = arith.shrsi %x, %splat : {type}"""
    after = convert(sample(f"%x: {type}, %s: {element}", type, body), target)
    assert not leftovers(after) and 'aievec.rounding = "floor"' in str(after)


def requantized(low, high, wide="i32", narrow="i8", shift=22, name="%r"):
    type = f"<32x{wide}>"
    return f"""%shift = arith.constant dense<{shift}> : {type}
      %low = arith.constant dense<{low}> : {type}
      %high = arith.constant dense<{high}> : {type}
      %a = arith.shrsi %x, %shift : {type}
      %b = arith.minsi %high, %a : {type}
      %c = arith.maxsi %b, %low : {type}
      {name} = arith.trunci %c : {type} to <32x{narrow}>
    """


@pytest.mark.parametrize("target", ["aie", "aie2", "aie2p"])
@pytest.mark.parametrize(
    ("low", "high", "wide", "narrow", "shift", "fused"),
    [
        *[(-128, 127, "i32", "i8", 22, True), (0, 255, "i32", "i8", 22, True), (0, 65535, "i32", "i16", 14, True)],
        *[(-128, 127, "i16", "i8", 0, True), (0, 127, "i32", "i8", 22, False), (0, 255, "i32", "i16", 20, False)],
    ],
)
def test_shift_clamp_truncate(low, high, wide, narrow, shift, fused, target):
    after = convert(sample(f"%x: <32x{wide}>", f"<32x{narrow}>", requantized(low, high, wide, narrow, shift)), target)
    assert ('"saturate"' in str(after)) == fused == ("max" not in str(after))


@pytest.mark.parametrize("op", ["minsi", "maxsi"])
def test_scalars_are_promoted(op):
    assert instructions(convert(lanewise(f"arith.{op}", "i32")))[-2:] == [op[:3], "ext_elem"]


@pytest.mark.parametrize(("target", "backend"), TARGETS)
@pytest.mark.parametrize(("low", "high"), [(-128, 127), (0, 255)])
def test_a_clamp_beside_a_wrap_warns_and_keeps_both(low, high, target, backend):
    body = requantized(low, high, name="%q") + "%r = arith.muli %q, %y : <32xi8>"
    with pytest.warns(PyreWarning, match=r"sample.mlir:8:.*'saturate', but line 9 needs 'none'.*keep its result"):
        after = convert(sample("%x: <32xi32>, %y: <32xi8>", "<32xi8>", body), target, backend)
    assert 'aievec.saturation = "none"' in str(after)


@pytest.mark.parametrize(("target", "backend"), LATER)
def test_a_shift_beside_a_float_rounding_warns_and_keeps_both(target, backend):
    body = """%three = arith.constant dense<3> : <16xi32>
      %s = arith.shrsi %x, %three : <16xi32>
      %t = arith.truncf %f : <16xf32> to <16xbf16>
      %w = arith.extf %t : <16xbf16> to <16xf32>
      %bits = arith.bitcast %w : <16xf32> to <16xi32>
      %r = arith.xori %s, %bits : <16xi32>"""
    with pytest.warns(PyreWarning, match=r"sample.mlir:3:.*'floor', but line 4 needs 'half_even'"):
        convert(sample("%x: <16xi32>, %f: <16xf32>", "<16xi32>", body), target, backend)


def test_a_mode_that_the_author_set_wins():
    text = str(lanewise("arith.muli", "<32xi16>")).replace("> {", '> attributes {aievec.saturation = "saturate"} {')
    with pytest.warns(PyreWarning, match="its result may change"):
        assert '"saturate"' in str(ConvertVectorToAIEVec(aie_target="aie2")(parse(text)))


def test_the_recorded_mode_matters():
    before = lanewise("arith.addf", "<16xbf16>")
    after, rng = convert(before), np.random.default_rng(0)
    x, y = (random_value(type, rng) for type in before.body.block.first_op.function_type.inputs)
    assert not np.array_equal(simulate(after, rounding="floor")(x, y), interpret(before)(x, y))


KINDS = {"i": ["add", "minsi", "maxsi"], "f": ["add", "minimumf", "maximumf"]}


@pytest.mark.parametrize(
    ("kind", "element", "size", "start"),
    some(
        [
            (kind, element, size, start)
            for element in ("i8", "i16", "i32", "bf16", "f32")
            for kind in KINDS["f" if "f" in element else "i"]
            for size in (128, 512, 2048)
            for start in ("", ", %s")
        ],
        5,
    ),
)
def test_reductions(kind, element, size, start):
    type, bound = (
        f"<{size // WIDTHS[element]}x{element}>",
        {"bf16": 2**-7, "f32": 1e-5}.get(element, 0) * (kind == "add"),
    )
    before = sample(
        f"%x: {type}, %s: {element}", element, f"%r = vector.reduction <{kind}>, %x{start} : {type} into {element}"
    )
    assert not leftovers(convert(before, "aie2p" if start else "aie2", tolerance=bound))


@pytest.mark.parametrize(
    ("element", "size", "source"),
    some(list(itertools.product(["i8", "i32", "bf16"], [256, 512, 1024], [0, 256, 512, 1024])), 5),
)
def test_broadcasts(element, size, source):
    type, count = f"<{size // WIDTHS[element]}x{element}>", source // WIDTHS[element]
    whole = f"<{count}x{element}>" if source else element
    body = f"%s = vector.extract %x[{count - 3}] : {element} from {whole}\n" if source else ""
    after = convert(
        sample(f"%x: {whole}", type, f"{body}%r = vector.broadcast {'%s' if source else '%x'} : {element} to {type}")
    )
    assert ("broadcast" if source else "broadcast_scalar") in instructions(after) and not leftovers(after)


@pytest.mark.parametrize(("source", "result"), [("i16", "4x8xi16"), ("<8xi16>", "4x8xi16"), ("<4x1xi16>", "2x4x8xi16")])
def test_broadcasts_of_several_dimensions(source, result):
    convert(sample(f"%x: {source}", f"<{result}>", f"%r = vector.broadcast %x : {source} to <{result}>"))


@pytest.mark.parametrize(
    ("element", "whole", "part", "target"),
    some(
        [
            (element, *sizes, target)
            for element in ("i8", "i16", "f32")
            for sizes in [(256, 128), (512, 128), (512, 256), (1024, 256), (1024, 512), (2048, 1024)]
            for target in ("aie", "aie2")
            if (element, target) != ("i8", "aie")
        ],
        4,
    ),
)
def test_slices(element, whole, part, target):
    n, count = whole // WIDTHS[element], part // WIDTHS[element]
    for start in (1, 2, count, n - count - 1):
        x, y = f"<{n}x{element}>", f"<{count}x{element}>"
        place = f"{{offsets = [{start}], sizes = [{count}], strides = [1]}}"
        body = f"%r = vector.extract_strided_slice %x {place} : {x} to {y}"
        assert not leftovers(convert(sample(f"%x: {x}", y, body), target))


@pytest.mark.parametrize(
    ("element", "rows", "columns"),
    some(
        [
            (element, rows, size // WIDTHS[element] // rows)
            for element in ("i8", "bf16", "i32")
            for size in (128, 256, 512, 1024, 2048)
            for rows in (2, 4, 8, 16, 32)
            if size // WIDTHS[element] > rows
        ],
        4,
    ),
)
def test_transposes(element, rows, columns):
    x, y = f"<1x{rows}x{columns}x{element}>", f"<1x{columns}x{rows}x{element}>"
    after = convert(sample(f"%x: {x}", y, f"%r = vector.transpose %x, [0, 2, 1] : {x} to {y}"))
    assert "shuffle" in instructions(after) and not leftovers(after)


def contraction(shape, extend=None, layout=("mk", "kn", "mn")):
    sizes, wide = dict(zip("mkn", shape[3:], strict=True)), shape.accumulator
    dims = ["x".join(str(sizes[loop]) for loop in loops) for loops in layout]
    (a, b, c), lines = (f"<{d}x{element}>" for d, element in zip(dims, shape[:3], strict=True)), []
    factors, types = ["%a", "%b"], [a, b]
    for i in (0, 1) if extend else ():
        lines.append(f"%w{i} = arith.{extend} {factors[i]} : {types[i]} to <{dims[i]}x{wide}>")
        factors[i], types[i] = f"%w{i}", f"<{dims[i]}x{wide}>"
    maps = ", ".join(f"affine_map<(m, n, k) -> ({', '.join(loops)})>" for loops in layout)
    header = f'{{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel", "reduction"]}}'
    lines.append(f"%r = vector.contract {header} {', '.join(factors)}, %c : {', '.join(types)} into {c}")
    return sample(f"%a: {a}, %b: {b}, %c: {c}", c, "\n".join(lines))


@pytest.mark.parametrize(
    ("core", "shape", "form", "backend"),
    some(
        [
            (core, shape, form, backend)
            for core in (AIE2, AIE2P)
            for shape in core.matmuls
            for form in ("plain", "signed", "unsigned", "transposed")
            for backend in ("cpp", "llvmir")
            if shape not in THROUGH_BFP16 and (str(shape.rhs) != "i4" or form in ("plain", "signed"))
        ],
        7,
    ),
)
def test_matrix_products(core, shape, form, backend):
    is_float = str(shape.accumulator) == "f32"
    extend = None if form == "plain" else "extf" if is_float else "extui" if form == "unsigned" else "extsi"
    before = contraction(shape, extend, ("km", "nk", "mn") if form == "transposed" else ("mk", "kn", "mn"))
    after = convert(before, core.name, backend, tolerance=1e-5 * is_float)
    assert core.matmul_op in str(after) and not leftovers(after)


def test_a_product_stored_by_columns():
    assert "matmul_aie2p" in instructions(convert(contraction(AIE2P.matmuls[0], layout=("mk", "kn", "nm")), "aie2p"))


@pytest.mark.parametrize("shape", THROUGH_BFP16)
def test_block_floating_point_warns(shape):
    with pytest.warns(PyreWarning, match="bfp16"):
        assert "half_even" in str(convert(contraction(shape, "extf"), "aie2p", tolerance=0.5))


@pytest.mark.parametrize("name", ["exp", "tanh", "sqrt", "rsqrt", "erf", "ceil", "floor", "absf"])
def test_functions(name):
    before = lanewise(f"math.{name}", "<32xbf16>", 1)
    assert str(convert(before, tolerance=2**-7)).count("func.call @get") == 2
    assert instructions(convert(before, "aie2p", "llvmir")) == [name] * (name in ("exp", "tanh"))


def test_each_overload_of_a_routine_is_declared_once():
    body = """%a = math.absi %x : <32xi16>
      %b = arith.extsi %a : <32xi16> to <32xi32>
      %r = math.absi %b : <32xi32>"""
    assert str(convert(sample("%x: <32xi16>", "<32xi32>", body))).count('aievec.routine = "getAbs"') == 2


@pytest.mark.parametrize(("type", "one"), [("f32", "1.0"), ("<32xf32>", "dense<1.0>")])
def test_reciprocal(type, one):
    before = sample(f"%x: {type}", type, f"%one = arith.constant {one} : {type}\n%r = arith.divf %one, %x : {type}")
    assert instructions(convert(before, "aie2p", "llvmir")) == ["inv"] and not instructions(convert(before, "aie2p"))


def summed_reads(element, count, step, offset, rows=""):
    """The xor of the reads in a loop, which has the step and the offset given."""
    type, memref = f"<{count}x{element}>", f"memref<{rows}{4 * count + 5}x{element}>"
    body = f"""%pad = arith.constant 0 : {element}
      %c1 = arith.constant 1 : index
      %zero = arith.constant dense<0> : {type}
      %r = affine.for %i = 0 to {3 * step} step {step} iter_args(%sum = %zero) -> ({type}) {{
        %at = affine.apply affine_map<(i) -> (i + {offset})>(%i)
        %v = vector.transfer_read %m[{"%c1, " if rows else ""}%at], %pad : {memref}, {type}
        %next = arith.xori %sum, %v : {type}
        affine.yield %next : {type}
      }}"""
    return sample(f"%m: {memref}", type, body)


@pytest.mark.parametrize(
    ("element", "size", "step", "offset", "rows", "target"),
    some(
        [
            case
            for case in itertools.product(
                ["i8", "i16", "i32"], [128, 256, 512, 1024], [0, 3], [0, 5], ["", "2x"], ["aie", "aie2"]
            )
            if case[-1] != "aie" or (case[0] != "i8" and not case[2])
        ],
        11,
    ),
)
def test_every_load_is_aligned(element, size, step, offset, rows, target):
    count = size // WIDTHS[element]
    before = summed_reads(element, count, step or count, offset, rows)
    simulator = simulate(after := convert(before, target))
    simulator(random_value(before.body.block.first_op.function_type.inputs.data[0], np.random.default_rng(0)))
    assert "transfer_read" not in str(after) and not simulator.report.unaligned


@pytest.mark.parametrize(
    ("taps", "element", "stride", "target", "backend"),
    some(
        [
            (n, e, s, *t)
            for n in (2, 3, 4, 5, 9, 19)
            for e in ("i8", "i16")
            for s in (1, 2)
            for t in TARGETS[:3]
            if (e, t[0]) != ("i8", "aie")
        ],
        4,
    ),
)
def test_filters(taps, element, stride, target, backend):
    after = convert(filter_block(taps, 256 // WIDTHS[element], element, stride), target, backend, zero_offset=-1)
    assert ("conv" in str(after)) == (target != "aie") and "arith.muli" not in str(after)


def widening_filter(taps, narrow, wide):
    count = 256 // WIDTHS[narrow]
    row, sums, array = f"<{count}x{narrow}>", f"<{count}x{wide}>", f"memref<128x{narrow}>"
    lines, total = [f"%pad = arith.constant 0 : {narrow}"], "%start"
    splat = "{in_bounds = [true], permutation_map = affine_map<(i) -> (0)>}"
    for k in np.random.default_rng(taps).permutation(taps):
        lines += [
            f"%k{k} = arith.constant {k} : index",
            f"%x{k} = vector.transfer_read %x[%k{k}], %pad : {array}, {row}",
            f"%h{k} = vector.transfer_read %h[%k{k}], %pad {splat} : {array}, {row}",
            *(f"%w{name}{k} = arith.extsi %{name}{k} : {row} to {sums}" for name in "xh"),
            f"%p{k} = arith.muli %wh{k}, %wx{k} : {sums}",
            f"%s{k} = arith.addi %p{k}, {total} : {sums}",
        ]
        total = f"%s{k}"
    return sample(f"%x: {array}, %h: {array}, %start: {sums}", sums, "\n".join(lines).replace(total, "%r"))


@pytest.mark.parametrize(("target", "backend"), TARGETS[:3])
@pytest.mark.parametrize(("narrow", "wide"), [("i16", "i32"), ("i8", "i32"), ("i8", "i16")])
def test_widening_filters_in_any_order(narrow, wide, target, backend):
    names = instructions(convert(widening_filter(8, narrow, wide), target, backend))
    if target != "aie":
        assert names.count("fma_conv") == WIDTHS[narrow] // 8
    elif narrow == "i16":
        assert names.count("mac") == 4


def test_a_tap_that_the_sum_uses_is_not_trusted_to_be_zero():
    text = str(filter_block(7))
    for k in range(3, 7):
        text = text.replace(f"%i{k} = arith.constant {k} ", f"%i{k} = arith.constant {k + 29} ")
    assert instructions(convert(parse(text))).count("fma_conv") == 1


def test_the_defaults_may_be_spelled_out_and_a_whole_filter_needs_no_warning():
    spelled = ConvertVectorToAIEVec(aie_target="aie2", shift=0, zero_offset=0, dup_actor=2)(filter_block(4))
    assert "mul_conv" in instructions(spelled)
    assert str(spelled) == str(ConvertVectorToAIEVec(aie_target="aie2")(filter_block(4)))


def test_zero_offset_is_a_promise_about_the_filter():
    before, (x, h) = filter_block(3), np.random.default_rng(0).integers(-(2**15), 2**15, (2, 128), np.int16)
    with pytest.warns(PyreWarning, match=r"sample.mlir:18:.*only if zeros follow"):
        trusting = ConvertVectorToAIEVec(aie_target="aie2")(before.clone())
    h[3::4] = 0
    promised = ConvertVectorToAIEVec(aie_target="aie2", zero_offset=4)(before.clone())
    assert str(promised) == str(trusting) and np.array_equal(simulate(promised)(x, h), interpret(before)(x, h))
    assert "broadcast_scalar" in instructions(convert(before, zero_offset=5))


@pytest.mark.parametrize(
    ("stride", "option", "folds"), [(2, {"dup_actor": 1}, False), (4, {}, False), (4, {"dup_factor": 4}, True)]
)
def test_dup_factor_is_the_longest_stride(stride, option, folds):
    after = convert(filter_block(4, tap_stride=stride), **option)
    assert ("mul_conv" in instructions(after)) == folds and not leftovers(after)


@pytest.mark.parametrize(("narrow", "wide"), [("i16", "i16"), ("i16", "i32"), ("i8", "i32")])
def test_shift_divides_the_whole_sum(narrow, wide):
    before, rng = filter_block(8) if narrow == wide else widening_filter(8, narrow, wide), np.random.default_rng(0)
    x, h, *start = (random_value(type, rng) // 2 for type in before.body.block.first_op.function_type.inputs)
    found = simulate(ConvertVectorToAIEVec(aie_target="aie2", shift=10)(before))(x, h, *start)
    exact = np.correlate(x[: found.size + 7].astype(int), h[:8].astype(int)) + sum(start)
    assert np.array_equal(found, (exact >> 10).astype(found.dtype))


def test_a_shift_without_a_convolution_warns():
    with pytest.warns(PyreWarning, match="shift=3 has no effect"):
        convert(lanewise("arith.muli", "<32xi16>"), shift=3)


def random_program(rng):
    """A dozen integer ops on vectors of three widths, each on earlier values."""
    count, lines = rng.choice([16, 32, 64]), []
    values = {f"%{name}{width}": width for width in (8, 16, 32) for name in "ab"}
    arguments = ", ".join(f"{name}: <{count}xi{width}>" for name, width in values.items())
    x = rng.choice(list(values))
    for i in range(12):
        width, name = values[x], f"%v{i}_" if i < 11 else "%r"
        type, y = f"<{count}xi{width}>", rng.choice([v for v in values if values[v] == width])
        match kind := rng.choice(
            ["addi", "subi", "muli", "muli", "minsi", "xori", "cast", "cast", "shrsi", "select", "clamp"]
        ):
            case "clamp" if width > 8:
                low, high = rng.choice(
                    [(-(2 ** (width // 2 - 1)), 2 ** (width // 2 - 1) - 1), (0, 2 ** (width // 2) - 1)]
                )
                for step, op, bound, operand in (("l", "maxsi", low, x), ("h", "minsi", high, f"%l{i}_")):
                    lines.append(f"%c{step}{i} = arith.constant dense<{bound}> : {type}")
                    lines.append(f"%{step}{i}_ = arith.{op} {operand}, %c{step}{i} : {type}")
                width //= 2
                lines.append(f"{name} = arith.trunci %h{i}_ : {type} to <{count}xi{width}>")
            case "cast" | "clamp":
                width = rng.choice([other for other in (8, 16, 32) if other != width])
                lines.append(
                    f"{name} = arith.{'extsi' if width > values[x] else 'trunci'} {x} : {type} to <{count}xi{width}>"
                )
            case "shrsi":
                lines.append(f"%c{i} = arith.constant dense<{rng.integers(width // 2)}> : {type}")
                lines.append(f"{name} = arith.shrsi {x}, %c{i} : {type}")
            case "select":
                lines.append(f"%c{i} = arith.cmpi {rng.choice(PREDICATES['i'].split())}, {x}, %a{width} : {type}")
                lines.append(f"{name} = arith.select %c{i}, {x}, {y} : <{count}xi1>, {type}")
            case _:
                lines.append(f"{name} = arith.{kind} {', '.join(rng.permutation([x, y]))} : {type}")
        values[x := name] = int(width)
    return sample(arguments, f"<{count}xi{width}>", "\n".join(lines))


@pytest.mark.parametrize(("seed", "target", "backend"), some([(seed, *TARGETS[seed % 5]) for seed in range(100)], 6))
def test_random_integer_programs_are_exact(seed, target, backend):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*extra instructions keep its result")
        convert(random_program(np.random.default_rng(seed)), target, backend)


@pytest.mark.parametrize(("seed", "target", "backend"), some([(seed, *LATER[seed % 4]) for seed in range(20)], 3))
def test_random_bf16_programs_without_fusion_are_exact(seed, target, backend):
    rng = np.random.default_rng(seed)
    type, names, lines, op = f"<{rng.choice([8, 16, 32, 64])}xbf16>", ["%x", "%y"], [], ""
    for name in [*(f"%v{i}" for i in range(7)), "%r"]:
        op = rng.choice(["mulf", "maximumf", "minimumf", *["addf", "subf"] * (op != "mulf")])
        lines.append(f"{name} = arith.{op} {names[-1]}, {rng.choice(names)} : {type}")
        names.append(name)
    convert(sample(f"%x: {type}, %y: {type}", type, "\n".join(lines)), target, backend)
