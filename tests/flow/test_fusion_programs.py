"""The fusion pipeline on whole programs: PyTorch's exports, and random graphs of reshapes, transposes and products."""

import random

import numpy as np
import pytest
from xdsl.dialects import func
from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerAttr, TensorType, f32, i64
from xdsl.ir import Block, Region
from xdsl.ir.affine import AffineDimExpr, AffineMap

from pyre_nb.codegen.fold_layouts import FoldLayouts
from pyre_nb.flow.fusion_pipeline import PASSES, dispatch_creation, global_optimization, preprocessing
from pyre_nb.flow.regions import host_ops
from pyre_nb.flow.reshapes import runs
from pyre_nb.interpreter.program import interpret
from pyre_nb.ir import tensors
from pyre_nb.ir.build import Builder
from pyre_nb.ir.dense import DenseAttr
from pyre_nb.ir.dialects.builtin import ModuleOp
from pyre_nb.ir.dialects.structured import shape_of
from pyre_nb.ir.maps import select_map
from pyre_nb.ir.parser import parse_file
from pyre_nb.ir.passes import run_passes
from pyre_nb.ir.tensors import Slice
from pyre_nb.options.flags import Options


def pipeline(*flags):
    options = Options(*flags)
    return [*preprocessing(options), *global_optimization(options), *dispatch_creation(options)]


class RandomProgram:
    """A graph of the ops that fusion moves past each other. The first dimension of the argument may be dynamic."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        sizes = [self.random.choice([1, 2, 3, 4, 6, 12]) for _ in range(self.random.randint(1, 4))]
        self.argument = self.numbers.standard_normal(sizes).astype(np.float32)
        block = Block(arg_types=[TensorType(f32, [DYNAMIC_INDEX, *sizes[1:]] if seed % 3 == 0 else sizes)])
        self.b, self.values = Builder.at_end(block), [block.args[0]]
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        for _ in range(self.random.randint(3, 14)):
            x = self.values[-1] if self.random.random() < 0.8 else self.random.choice(self.values)
            sizes = tensors.shape(self.b, x)
            if sizes and (y := self.random.choice(steps)(x, sizes, self.random.randrange(len(sizes)))) is not None:
                self.values.append(y)
        results = [self.values[-1], self.random.choice(self.values)][: self.random.randint(1, 2)]
        self.b.create("func.return", [results])
        signature = (block.arg_types, [result.type for result in results])
        self.module = ModuleOp([func.FuncOp("main", signature, Region(block))])

    def constant(self, sizes):
        value = DenseAttr.of(self.numbers.uniform(0.5, 1.5, sizes).astype(np.float32) / max([1, *sizes]))
        return self.b.value("arith.constant", (), value.type, value=value)

    def nest(self, inputs, subscripts, sizes, body, reductions=0):
        count = len(sizes) + reductions
        dest = tensors.empty(self.b, sizes, f32)
        dest = tensors.fill(self.b, self.b.constant(0, f32), dest) if reductions else dest
        maps = [s if isinstance(s, AffineMap) else select_map(count, s) for s in (*subscripts, range(len(sizes)))]
        kinds = ["parallel"] * len(sizes) + ["reduction"] * reductions
        return tensors.generic(self.b, inputs, [dest], maps, kinds, body).results[0]

    def twin(self, x, sizes):
        return self.random.choice([y for y in self.values if tensors.shape(self.b, y) == sizes and y.type == x.type])

    def step_unary(self, x, sizes, d):
        return self.b.op(self.random.choice(["math.tanh", "arith.negf"]), x)

    def step_binary(self, x, sizes, d):
        return self.b.op("arith.addf", x, self.twin(x, sizes))

    def step_position(self, x, sizes, d):
        def body(b, x, _):
            return b.op("arith.addf", x, b.op("math.sin", b.cast(tensors.loop_index(b, d), f32)))

        return self.nest([x], [range(len(sizes))], sizes, body)

    def step_scale(self, x, sizes, d):
        def body(b, x, scale, shift, _):
            return b.op("arith.mulf", b.op("arith.subf", x, shift), b.op("math.sqrt", scale))

        if isinstance(sizes[d], int):
            inputs = [x, self.constant([sizes[d]]), self.constant([sizes[d]])]
            return self.nest(inputs, [range(len(sizes)), [d], [d]], sizes, body)

    def step_transpose(self, x, sizes, d):
        order = self.random.sample(range(len(sizes)), len(sizes))
        return self.nest([x], [np.argsort(order).tolist()], [sizes[i] for i in order], lambda b, x, _: x)

    def step_broadcast(self, x, sizes, d):
        kept = [i for i in range(len(sizes) + 1) if i != d]
        return self.nest([x], [kept], [*sizes[:d], 2, *sizes[d:]], lambda b, x, _: x)

    def step_collapse(self, x, sizes, d):
        return tensors.collapse(self.b, x, runs([i - (i > d) for i in range(len(sizes))]))

    def step_expand(self, x, sizes, d):
        factors = [n for n in (1, 2, 3, 4) if isinstance(sizes[d], int) and sizes[d] % n == 0] or [1]
        n, groups = self.random.choice(factors), runs([i - (i > d) for i in range(len(sizes) + 1)])
        return tensors.expand(self.b, x, groups, [*sizes[:d], self.b.div(sizes[d], n), n, *sizes[d + 1 :]])

    def step_forget_size(self, x, sizes, d):
        vague = tensors.cast(
            self.b, x, TensorType(f32, [DYNAMIC_INDEX if i == d else n for i, n in enumerate(shape_of(x))])
        )
        hidden = (
            self.b.value("util.optimization_barrier", [[vague]], vague.type) if self.random.random() < 0.5 else vague
        )
        y = self.b.op("math.sin", hidden)
        return tensors.cast(self.b, y, x.type) if self.random.random() < 0.5 else y

    def step_reverse(self, x, sizes, d):
        def body(b, _):
            at = [tensors.loop_index(b, i) for i in range(len(sizes))]
            at[d] = b.index(b.sub(b.sub(sizes[d], 1), at[d]))
            return b.value("tensor.extract", [x, at], f32)

        return self.nest([], [], sizes, body)

    def step_update(self, x, sizes, d):
        lengths = [self.b.div(size, 2) if i == d else size for i, size in enumerate(sizes)]
        head = self.b.op("math.sin", tensors.extract_slice(self.b, x, Slice.at([0] * len(sizes), lengths)))
        return tensors.insert_slice(
            self.b, head, x, Slice.at([n if i == d else 0 for i, n in enumerate(lengths)], lengths)
        )

    def step_slice(self, x, sizes, d):
        if isinstance(sizes[d], int) and sizes[d] > 1:
            offsets, lengths, strides = [0] * len(sizes), list(sizes), [1] * len(sizes)
            lengths[d], strides[d] = sizes[d] // 2, self.random.choice([1, 1, 2])
            offsets[d] = self.random.choice([0, 1, lengths[d]][: 4 - strides[d]])
            dropped = [d] if lengths[d] == 1 and self.random.random() < 0.5 else []
            return tensors.extract_slice(self.b, x, Slice.at(offsets, lengths, strides), dropped)

    def step_pad(self, x, sizes, d):
        offsets = [self.random.choice([1, 2]) * (i == d) for i in range(len(sizes))]
        whole = tensors.empty(self.b, [self.b.add(size, 2 * (i == d)) for i, size in enumerate(sizes)], f32)
        return tensors.insert_slice(
            self.b, x, tensors.fill(self.b, self.b.constant(0.5, f32), whole), Slice.at(offsets, sizes)
        )

    def step_concat(self, x, sizes, d):
        type = TensorType(f32, [n * 2 if i == d and n > 0 else n for i, n in enumerate(shape_of(x))])
        return self.b.value("tensor.concat", [[x, self.twin(x, sizes)]], type, dim=IntegerAttr(d, i64))

    def step_softmax(self, x, sizes, d):
        return self.b.value("linalg.softmax", [x, x], x.type, dimension=IntegerAttr(d, i64))

    def step_sum(self, x, sizes, d):
        loops = [*range(d), len(sizes) - 1, *range(d, len(sizes) - 1)]
        return self.nest([x], [loops], sizes[:d] + sizes[d + 1 :], lambda b, x, s: b.op("arith.addf", x, s), 1)

    def product(self, inputs, subscripts, sizes, reductions):
        def body(b, x, w, total):
            return b.op("arith.addf", b.op("arith.mulf", x, w), total)

        return self.nest(inputs, subscripts, sizes, body, reductions)

    def step_linear(self, x, sizes, d):
        if isinstance(sizes[d], int):
            n, k = self.random.choice([1, 4, 6, 70]), len(sizes)
            inputs, loops = [x, self.constant([n, sizes[d]])], [k if i == d else i for i in range(k)]
            return self.product(inputs, [loops, [d, k]], [*sizes[:d], n, *sizes[d + 1 :]], 1)

    def step_gram(self, x, sizes, d):
        *batch, m, n, k = range(max(len(sizes), 2) + 1)
        if len(sizes) > 1 and shape_of(x)[-2] < 20:
            y = self.b.op("math.tanh", x)
            return self.product([y, y], [[*batch, m, k], [*batch, n, k]], [*sizes[:-1], sizes[-2]], 1)

    def step_convolve(self, x, sizes, d):
        window, stride = self.random.choice([1, 2, 3]), self.random.choice([1, 2])
        if len(sizes) == 3 and all(isinstance(n, int) for n in sizes[1:]) and sizes[2] >= window:
            n, _, w, c, dw = map(AffineDimExpr, range(5))
            image, result = AffineMap(5, 0, (n, c, w * stride + dw)), [sizes[0], 4, (sizes[2] - window) // stride + 1]
            return self.product([x, self.constant([4, sizes[1], window])], [image, [1, 3, 4]], result, 2)


@pytest.mark.parametrize("seed", range(90))
def test_random_programs_keep_their_results(seed, same_results):
    program = RandomProgram(seed)
    flags = [[], [], [], ["--iree-opt-level=O0"], ["--iree-opt-const-expr-hoisting=false"]][seed % 5]
    module = same_results(program.module, [*pipeline(*flags), FoldLayouts()], program.argument, rtol=1e-3, atol=1e-4)
    assert not host_ops(module, "linalg.generic")


@pytest.mark.parametrize("seed", range(10))
def test_passes_are_right_in_any_order(seed, same_results):
    program = RandomProgram(seed)
    passes = [each() for each in program.random.sample(PASSES, len(PASSES))]
    same_results(program.module, passes, program.argument, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", ["mlp", "convnet", "encoder", "decoder"])
def test_exported_models_keep_their_results(name, corpus):
    module = run_passes(parse_file(corpus / "torch-mlir" / f"{name}.linalg.mlir"), pipeline())
    *inputs, expected = np.load(corpus / "torch-mlir" / f"{name}.npz").values()
    np.testing.assert_allclose(interpret(module)(*inputs), expected, atol=1e-4)
