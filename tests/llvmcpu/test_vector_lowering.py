"""Each vector lowering pass keeps the meaning, and together they leave only rows."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from pyre_nb.interpreter.machine import Interpreter
from pyre_nb.ir.dense import dtype_of
from pyre_nb.ir.parser import parse
from pyre_nb.ir.passes import all_ops, ops_named, run_passes
from pyre_nb.llvmcpu.vector_builder import shape_of
from pyre_nb.llvmcpu.vector_pipeline import vector_lowering
from pyre_nb.options.flags import Options

ROW_OPS = (
    "load store maskedload maskedstore gather create_mask broadcast extract insert shuffle fma reduction step bitcast"
)


def spelled(shape, element="f32"):
    return "x".join([*map(str, shape), element])


def vector(shape, element="f32"):
    return f"vector<{spelled(shape, element)}>" if shape else element


def kernel(body, result, **inputs):
    """A function that reads `inputs` from buffers and writes `%y` to another. Each is given as (shape, element)."""
    lines, arguments = [], []
    for name, (shape, element) in {**inputs, "y": result}.items():
        buffer = f"memref<{spelled(shape, element)}>"
        place = f"%{name}_buffer[{', '.join(['%c0'] * len(shape))}]"
        arguments.append(f"%{name}_buffer: {buffer}")
        if name == "y":
            write = f"vector.transfer_write %y, {place} : {vector(shape, element)}, {buffer}"
            lines += [body, write if shape else f"memref.store %y, {place} : {buffer}"]
        elif shape:
            lines.append(f"%{name}_pad = ub.poison : {element}")
            lines.append(f"%{name} = vector.transfer_read {place}, %{name}_pad : {buffer}, {vector(shape, element)}")
        else:
            lines.append(f"%{name} = memref.load {place} : {buffer}")
    return function(", ".join(arguments), "\n".join(lines))


def function(arguments, body):
    constants = "\n".join(f"%c{i} = arith.constant {i} : index" for i in range(4))
    return f"func.func @f({arguments}) {{\n{constants}\n{body}\nreturn\n}}"


def buffers_after(module, dynamic):
    """Run on small whole numbers, whose sums are exact in any order."""
    random, sizes = np.random.default_rng(0), iter(dynamic)
    types = [argument.type for argument in next(ops_named(module, "func.func")).args]
    shapes = [[size if size >= 0 else next(sizes) for size in type.get_shape()] for type in types]
    buffers = [
        np.array(random.integers(-9, 10, shape), dtype_of(type.element_type))
        for type, shape in zip(types, shapes, strict=True)
    ]
    Interpreter(module).call("f", *buffers)
    return buffers


def lowered(source, *sizes, options=None):
    """Lower `source`, checking each stage against the original once for each tuple of dynamic `sizes`."""
    module, seen = parse(source), set()
    expected = {dynamic: buffers_after(module, dynamic) for dynamic in sizes or [()]}

    def check(step, module):
        if (text := str(module)) not in seen:
            seen.add(text)
            printed = parse(text)
            for dynamic, buffers in expected.items():
                for actual, wanted in zip(buffers_after(printed, dynamic), buffers, strict=True):
                    np.testing.assert_array_equal(actual, wanted, f"after {step.name}:\n{text}")

    run_passes(module, vector_lowering(options or Options()), check)
    for op in all_ops(module):
        assert all(len(shape_of(value)) <= 1 for value in op.results), op
        assert not op.name.startswith("vector.") or op.name.removeprefix("vector.") in ROW_OPS.split(), op
    return module


def counts(root):
    return Counter(op.name for op in all_ops(root))


def contract(formula, sizes, element="f32", kind="add", narrow=None):
    operands = formula.replace("->", ",").split(",")
    loops = list(sizes)
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(operand)})>" for operand in operands)
    iterators = ", ".join('"parallel"' if loop in operands[2] else '"reduction"' for loop in loops)
    a, b, c = ([sizes[loop] for loop in operand] for operand in operands)
    narrow = narrow or element
    body = f"""%y = vector.contract {{indexing_maps = [{maps}], iterator_types = [{iterators}],
        kind = #vector.kind<{kind}>}}
        %a, %b, %c : {vector(a, narrow)}, {vector(b, narrow)} into {vector(c, element)}"""
    return kernel(body, (c, element), a=(a, narrow), b=(b, narrow), c=(c, element))


@pytest.mark.parametrize("element", ["f32", "i32"])
@pytest.mark.parametrize(
    ("formula", "sizes"),
    [
        ("mk,kn->mn", dict(m=3, n=5, k=2)),
        ("km,nk->mn", dict(m=2, n=5, k=3)),
        ("mk,nk->mn", dict(m=2, n=2, k=7)),
        ("mk,kn->nm", dict(m=3, n=2, k=2)),
        ("mk,k->m", dict(m=3, k=8)),
        ("k,kn->n", dict(n=4, k=3)),
        ("k,k->", dict(k=5)),
        ("jk,kj->", dict(j=2, k=3)),
        ("bmk,bkn->bmn", dict(b=2, m=2, n=3, k=1)),
        ("mkc,kc->mc", dict(m=2, c=4, k=2)),
        ("mjk,jkn->mn", dict(m=2, n=3, j=2, k=2)),
    ],
)
def test_contract(formula, sizes, element):
    lowered(contract(formula, sizes, element))


def test_contract_of_another_kind_or_a_narrower_type():
    lowered(contract("mk,kn->mn", dict(m=2, n=3, k=2), kind="maximumf"))
    lowered(contract("mk,kn->mn", dict(m=2, n=3, k=2), "i32", narrow="i8"))


def test_left_factor_is_loaded_and_widened_as_scalars():
    found = counts(lowered(contract("mk,kn->mn", dict(m=3, n=8, k=4), narrow="f16")))
    assert (found["memref.load"], found["vector.broadcast"], found["vector.fma"]) == (12, 12, 12)
    assert not found["vector.extract"] and not found["vector.insert"]


def multi_reduction(kind, element, shape, dims):
    kept = [size for axis, size in enumerate(shape) if axis not in dims]
    body = f"%y = vector.multi_reduction <{kind}>, %x, %s {dims} : {vector(shape, element)} to {vector(kept, element)}"
    return kernel(body, (kept, element), x=(shape, element), s=(kept, element))


@pytest.mark.parametrize("dims", [[0], [1], [2], [0, 1], [0, 2], [1, 2], [0, 1, 2]])
@pytest.mark.parametrize(("kind", "element", "width"), [("add", "f32", 5), ("minimumf", "f32", 1), ("xor", "i8", 3)])
def test_multi_reduction(kind, element, width, dims):
    lowered(multi_reduction(kind, element, [2, 3, width], dims))


def test_float_rows_are_combined_first_only_if_allowed():
    source = multi_reduction("add", "f32", [4, 8], [0, 1])
    assert counts(lowered(source))["vector.reduction"] == 1
    ordered = Options("--iree-llvmcpu-reassociate-fp-reductions=false")
    assert counts(lowered(source, options=ordered))["vector.reduction"] == 4


@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (6, 1), (2, 2), (8, 8), (4, 16), (16, 2), (5, 17), (7, 3), (6, 6)])
def test_transpose(shape):
    body = f"%y = vector.transpose %x, [1, 0] : {vector(shape)} to {vector(shape[::-1])}"
    found = counts(lowered(kernel(body, (shape[::-1], "f32"), x=(shape, "f32"))))
    assert shape != (8, 8) or found["vector.shuffle"] == 24


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_transpose_of_three_axes(order):
    after = [(2, 3, 4)[axis] for axis in order]
    body = f"%y = vector.transpose %x, {list(order)} : vector<2x3x4xf32> to {vector(after)}"
    lowered(kernel(body, (after, "f32"), x=((2, 3, 4), "f32")))


def test_transposed_broadcast_is_scalar_loads():
    body = """%wide = vector.broadcast %x : vector<3xf32> to vector<8x3xf32>
        %t = vector.transpose %wide, [1, 0] : vector<8x3xf32> to vector<3x8xf32>
        %y = arith.mulf %t, %t : vector<3x8xf32>"""
    module = lowered(kernel(body, ((3, 8), "f32"), x=((3,), "f32")))
    assert counts(module)["memref.load"] == 3 and not counts(module)["vector.shuffle"]
    assert not any(shape_of(op.results[0]) for op in ops_named(module, "arith.mulf"))


@pytest.mark.parametrize(
    ("before", "after"),
    [((12,), (3, 4)), ((5, 3), (15,)), ((3, 4), (2, 6)), ((6, 1), (6,)), ((6,), (6, 1)), ((1, 4), (4,))],
)
def test_shape_cast(before, after):
    body = f"%y = vector.shape_cast %x : {vector(before)} to {vector(after)}"
    lowered(kernel(body, (after, "f32"), x=(before, "f32")))


@pytest.mark.parametrize("before", [(), (1,), (4,), (3, 1), (1, 4), (2, 1, 4), (2, 3, 1)])
def test_broadcast(before):
    body = f"%y = vector.broadcast %x : {vector(before)} to vector<2x3x4xf32>"
    lowered(kernel(body, ((2, 3, 4), "f32"), x=(before, "f32")))


def test_identical_rows_are_computed_once():
    body = """%wide = vector.broadcast %x : vector<4xf32> to vector<6x4xf32>
        %y = arith.negf %wide : vector<6x4xf32>"""
    assert counts(lowered(kernel(body, ((6, 4), "f32"), x=((4,), "f32"))))["arith.negf"] == 1


MOVES = {
    "constant": """%k = arith.constant dense<[[1.0, 2.0, 3.0, 4.0], [0.0, 0.0, 0.0, 0.0], [5.0, -0.0, 7.0, 8.0]]> : T
        %y = arith.addf %x, %k : T""",
    "insert lane": """%s = vector.extract %x[2, 1] : f32 from T
        %n = arith.negf %x : T
        %y = vector.insert %s, %n[0, 3] : f32 into T""",
    "insert plane": """%cube = vector.broadcast %x : T to vector<2x3x4xf32>
        %n = arith.negf %x : T
        %both = vector.insert %n, %cube[1] : T into vector<2x3x4xf32>
        %square = arith.mulf %both, %cube : vector<2x3x4xf32>
        %y = vector.extract %square[1] : T from vector<2x3x4xf32>""",
    "slice": """%s = vector.extract_strided_slice %x {offsets = [1, 2], sizes = [2, 2], strides = [1, 1]}
            : T to vector<2x2xf32>
        %row = vector.shape_cast %s : vector<2x2xf32> to vector<4xf32>
        %y = vector.broadcast %row : vector<4xf32> to T""",
    "insert slice": """%s = vector.extract %x[2, 1] : f32 from T
        %t = vector.extract %x[0, 3] : f32 from T
        %pair = vector.from_elements %s, %t : vector<2xf32>
        %y = vector.insert_strided_slice %pair, %x {offsets = [1, 1], strides = [1]} : vector<2xf32> into T""",
    "outer product": """%row = vector.extract %x[1] : vector<4xf32> from T
        %column = arith.constant dense<[1.0, -2.0, 3.0]> : vector<3xf32>
        %y = vector.outerproduct %column, %row, %x : vector<3xf32>, vector<4xf32>""",
    "constant mask": """%m = vector.constant_mask [2, 1] : vector<3x4xi1>
        %y = arith.uitofp %m : vector<3x4xi1> to T""",
    "mask": """%m = vector.create_mask %c2, %c3 : vector<3x4xi1>
        %n = arith.negf %x : T
        %y = arith.select %m, %x, %n : vector<3x4xi1>, T""",
    "scalar condition": """%no = arith.cmpi eq, %c0, %c1 : index
        %n = arith.negf %x : T
        %y = arith.select %no, %x, %n : T""",
    "gather": """%step = vector.step : vector<4xindex>
        %at = vector.broadcast %step : vector<4xindex> to vector<3x4xindex>
        %twice = arith.addi %at, %at : vector<3x4xindex>
        %m = vector.create_mask %c2, %c3 : vector<3x4xi1>
        %y = vector.gather %x_buffer[%c0, %c1] [%twice], %m, %x
            : memref<3x4xf32>, vector<3x4xindex>, vector<3x4xi1>, T into T""",
    "loops and branches": """%y, %count = scf.for %i = %c0 to %c3 step %c1 iter_args(%v = %x, %n = %c0) -> (T, index) {
          %first = arith.cmpi eq, %n, %c0 : index
          %w = scf.if %first -> (T) {
            %negated = arith.negf %v : T
            scf.yield %negated : T
          } else {
            %inner = scf.for %j = %c0 to %i step %c1 iter_args(%u = %v) -> (T) {
              %more = vector.fma %u, %x, %v : T
              scf.yield %more : T
            }
            scf.yield %inner : T
          }
          %next = arith.addi %n, %c1 : index
          scf.yield %w, %next : T, index
        }""",
    "load before a store": """%v = vector.load %x_buffer[%c0, %c0] : memref<3x4xf32>, vector<4xf32>
        %nine = arith.constant 99.0 : f32
        memref.store %nine, %x_buffer[%c0, %c1] : memref<3x4xf32>
        %lane = vector.extract %v[1] : f32 from vector<4xf32>
        %y = vector.broadcast %lane : f32 to T""",
}


@pytest.mark.parametrize("name", MOVES)
def test_unrolling(name):
    lowered(kernel(MOVES[name].replace("T", "vector<3x4xf32>"), ((3, 4), "f32"), x=((3, 4), "f32")))


def test_a_tile_that_is_returned_is_put_together_again(same_results):
    source = """func.func @f(%x: vector<2x3xf32>) -> vector<2x3xf32> {
      %y = arith.negf %x : vector<2x3xf32>
      return %y : vector<2x3xf32>
    }"""
    same_results(source, vector_lowering(Options()), np.array([[1, np.nan, 3], [-4, 5, np.inf]], np.float32))


def test_costly_lanes_stay_in_their_vector():
    body = """%root = arith.mulf %x, %x : vector<4xf32>
        vector.transfer_write %root, %y_buffer[%c0, %c0] {permutation_map = affine_map<(i, j) -> (i)>}
            : vector<4xf32>, memref<4x2xf32>"""
    read = "%x = vector.load %x_buffer[%c0] : memref<4xf32>, vector<4xf32>\n"
    found = counts(lowered(function("%x_buffer: memref<4xf32>, %y_buffer: memref<4x2xf32>", read + body)))
    assert found["arith.mulf"] == 1 and found["memref.store"] == 4


EDGES = [(5, 6), (2, 6), (5, 3), (2, 2), (1, 1)]


@pytest.mark.parametrize("axes", ["i, j", "j, i", "i, 0", "0, j", "j, 0", "0, i", "0, 0"])
def test_padded_read(axes):
    body = f"""%pad = arith.constant 77.0 : f32
        %v = vector.transfer_read %x[%c1, %c1], %pad
            {{in_bounds = [{", ".join(str(axis == "0").lower() for axis in axes.split(", "))}],
              permutation_map = affine_map<(i, j) -> ({axes})>}} : memref<?x?xf32>, vector<3x4xf32>
        vector.transfer_write %v, %y[%c0, %c0] : vector<3x4xf32>, memref<3x4xf32>"""
    # An axis of the buffer that the tile does not run along must be in bounds.
    edges = [*EDGES, (0, 0)] if "0" not in axes else EDGES[:4]
    lowered(function("%x: memref<?x?xf32>, %y: memref<3x4xf32>", body), *edges)
    lowered(function("%x: memref<?x?xf32>, %y: memref<3x4xf32>", body).replace("?x?", "3x3"))


@pytest.mark.parametrize("axes", ["i, j", "j, i"])
@pytest.mark.parametrize("step", [1, 2, 3])
def test_ragged_copy(axes, step):
    view = f"memref<?x?xf32, strided<[32, {step}]>>"
    body = f"""%pad = ub.poison : f32
        %h = memref.dim %size, %c0 : memref<?x?xf32>
        %w = memref.dim %size, %c1 : memref<?x?xf32>
        %from = memref.subview %x[0, 0] [%h, %w] [1, {step}] : memref<8x32xf32> to {view}
        %to = memref.subview %y[0, 0] [%h, %w] [1, {step}] : memref<8x32xf32> to {view}
        %v = vector.transfer_read %from[%c0, %c1], %pad {{permutation_map = affine_map<(i, j) -> ({axes})>}}
            : {view}, vector<3x4xf32>
        vector.transfer_write %v, %to[%c0, %c1] {{permutation_map = affine_map<(i, j) -> ({axes})>}}
            : vector<3x4xf32>, {view}"""
    module = lowered(function("%x: memref<8x32xf32>, %y: memref<8x32xf32>, %size: memref<?x?xf32>", body), *EDGES)
    assert axes != "i, j" or counts(module)["vector.maskedload"] == {1: 3, 2: 6, 3: 0}[step]


def test_column_of_a_narrow_matrix_is_one_load():
    column = "{permutation_map = affine_map<(i, j) -> (i)>}"
    body = f"""%pad = ub.poison : f32
        %v = vector.transfer_read %x[%c1, %c0], %pad {column} : memref<?x1xf32>, vector<4xf32>
        vector.transfer_write %v, %y[%c1, %c0] {column} : vector<4xf32>, memref<?x1xf32>"""
    found = counts(lowered(function("%x: memref<?x1xf32>, %y: memref<?x1xf32>", body), (9, 9), (3, 3)))
    assert found["vector.maskedload"] == found["vector.maskedstore"] == 1 and not found["memref.load"]


@pytest.mark.parametrize("lhs", ["(m, k) -> (m, k)", "(k, m) -> (m, k)"])
def test_inner_loop_of_a_ragged_matmul_has_only_its_work(lhs):
    indices, type = ("%c0, %k", "memref<?x3xf32>") if lhs.startswith("(m") else ("%k, %c0", "memref<3x?xf32>")
    body = f"""%pad = ub.poison : f32
        %zero = arith.constant dense<0.0> : vector<6x16xf32>
        %sum = scf.for %k = %c0 to %c3 step %c1 iter_args(%acc = %zero) -> (vector<6x16xf32>) {{
          %x = vector.transfer_read %a[{indices}], %pad
              {{in_bounds = [false, true], permutation_map = affine_map<{lhs}>}} : {type}, vector<6x1xf32>
          %y = vector.transfer_read %b[%k, %c0], %pad {{in_bounds = [true, false]}} : memref<3x?xf32>, vector<1x16xf32>
          %next = vector.contract {{
            indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                             affine_map<(m, n, k) -> (m, n)>],
            iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>
          }} %x, %y, %acc : vector<6x1xf32>, vector<1x16xf32> into vector<6x16xf32>
          scf.yield %next : vector<6x16xf32>
        }}
        vector.transfer_write %sum, %c[%c0, %c0] : vector<6x16xf32>, memref<?x?xf32>"""
    module = lowered(
        function(f"%a: {type}, %b: memref<3x?xf32>, %c: memref<?x?xf32>", body), (6, 16, 6, 16), (4, 5, 4, 5)
    )
    assert counts(next(ops_named(module, "scf.for"))) == {
        "vector.maskedload": 1,
        "memref.load": 6,
        "vector.broadcast": 6,
        "vector.fma": 6,
        "scf.yield": 1,
    }
