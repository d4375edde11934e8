"""Buffers: every program keeps its meaning, frees each allocation once, and returns memory of its own."""

import random

import numpy as np
import pytest

from pyre_nb.errors import CompileError
from pyre_nb.flow import fusion_pipeline, host_pipeline
from pyre_nb.flow.arena import Lifetime, plan
from pyre_nb.flow.buffers import AssignBuffers
from pyre_nb.flow.regions import host_ops
from pyre_nb.interpreter.machine import MEANINGS, Interpreter
from pyre_nb.interpreter.program import interpret
from pyre_nb.ir.parser import parse
from pyre_nb.ir.passes import run_passes
from pyre_nb.options.flags import Options

PHASES = (
    host_pipeline.input_conversion,
    fusion_pipeline.preprocessing,
    host_pipeline.constant_folding,
    fusion_pipeline.global_optimization,
    fusion_pipeline.dispatch_creation,
    host_pipeline.flow,
    host_pipeline.stream,
)


def lowered(source, **flags):
    options = Options(**flags)
    return parse(str(run_passes(parse(source), [step for phase in PHASES for step in phase(options)])))


def count(module, name):
    return len(host_ops(module, name))


def base(array):
    return array if array.base is None else base(array.base)


class Heap:
    """Runs a module on buffers, and keeps the books of its allocations."""

    def __init__(self, module):
        self.live, self.made = {}, 0
        self.machine = Interpreter(module, MEANINGS | {"memref.alloc": self.alloc, "memref.dealloc": self.free})

    def alloc(self, frame, op, *sizes):
        buffer = MEANINGS["memref.alloc"](frame, op, *sizes)
        self.live[id(base(buffer))] = buffer
        self.made += 1
        return buffer

    def take(self, buffer):
        assert self.live.pop(id(base(buffer))).nbytes == buffer.nbytes, "only part of an allocation"

    def free(self, frame, op, buffer):
        self.take(buffer)
        MEANINGS["memref.dealloc"](frame, op, buffer)

    def __call__(self, *arguments):
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                argument.flags.writeable = False
        results = self.machine.call("main", *arguments)
        for result in results:
            if np.ndim(result):
                self.take(result)
        assert not self.live, "a leak"
        return results


class RandomProgram:
    """Tensors that are updated, sliced, swapped and dropped, inside nested loops, conditionals, calls and branches."""

    def __init__(self, seed):
        self.random, self.lines, self.count = random.Random(seed), [], 0
        self.size = "%n" if seed % 2 else "4"
        self.type = "tensor<?xi32>" if seed % 2 else "tensor<4xi32>"

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def emit(self, text):
        self.lines.append(f"{(name := self.name())} = {text}")
        return name

    def pick(self, values):
        return self.random.choice(values[-3:] if self.random.random() < 0.7 else values)

    def flag(self):
        return self.random.choice(["%p", "%q"])

    def body(self, values, depth):
        values = list(values)
        for _ in range(self.random.randint(0, 4)):
            values += self.step(values, depth)
        return values

    def arm(self, values, depth, ending):
        values = self.body(values, depth + 1)
        self.lines.append(ending.format(self.pick(values), self.pick(values)))

    def step(self, values, depth):
        t, x, y, at = self.type, self.pick(values), self.pick(values), self.random.randrange(3)
        match self.random.randrange(12 if depth < 2 else 8):
            case 0:
                return [self.emit(f"arith.{self.random.choice(['addi', 'subi', 'xori'])} {x}, {y} : {t}")]
            case 1:
                element = self.emit(f"tensor.extract {y}[%c{2 - at}] : {t}")
                return [self.emit(f"tensor.insert {element} into {x}[%c{at}] : {t}")]
            case 2:
                start, stride = self.random.choice([(0, 1), (1, 1), (2, 1), (1, 2)])
                part = self.emit(f"tensor.extract_slice {y}[{at}] [2] [1] : {t} to tensor<2xi32>")
                return [
                    self.emit(f"tensor.insert_slice {part} into {x}[{start}] [2] [{stride}] : tensor<2xi32> into {t}")
                ]
            case 3:
                both = self.emit(f"tensor.concat dim(0) {x}, {y} : ({t}, {t}) -> tensor<?xi32>")
                return [self.emit(f"tensor.extract_slice {both}[{at}] [{self.size}] [1] : tensor<?xi32> to {t}")]
            case 4:
                return [self.emit(f"func.call @second({x}, {y}) : ({t}, {t}) -> {t}")]
            case 5:
                return [self.emit(f"arith.select {self.flag()}, {x}, {y} : {t}")]
            case 6:
                return [
                    self.emit(
                        f"tensor.cast {self.emit('util.global.load @state : tensor<4xi32>')} : tensor<4xi32> to {t}"
                    )
                ]
            case 7:
                self.lines.append(
                    f"util.global.store {self.emit(f'tensor.cast {x} : {t} to tensor<4xi32>')}, @state : tensor<4xi32>"
                )
                return []
            case kind:
                return self.control(kind, values, depth, x, y)

    def control(self, kind, values, depth, x, y):
        t, (r, s, a, b, i, j) = self.type, (self.name() for _ in range(6))
        if kind < 10:
            self.lines.append(f"{r}, {s} = scf.if {self.flag()} -> ({t}, {t}) {{")
            self.arm(values, depth, f"scf.yield {{}}, {{}} : {t}, {t} }}}} else {{{{")
            self.arm(values, depth, f"scf.yield {{}}, {{}} : {t}, {t} }}}}")
        elif kind == 10:
            self.lines.append(
                f"{r}, {s} = scf.for {i} = %c0 to %trips step %c1 iter_args({a} = {x}, {b} = {y}) -> ({t}, {t}) {{"
            )
            self.arm([*values, a, b], depth, f"scf.yield {{}}, {{}} : {t}, {t} }}}}")
        else:
            self.lines.append(
                f"{r}, {s}, {self.name()} = scf.while ({a} = {x}, {b} = {y}, {i} = %c0)"
                f" : ({t}, {t}, index) -> ({t}, {t}, index) {{"
            )
            more = self.emit(f"arith.cmpi slt, {i}, %trips : index")
            self.arm([*values, a, b], depth, f"scf.condition({more}) {{}}, {{}}, {i} : {t}, {t}, index }}}} do {{{{")
            self.lines.append(f"^bb0({a}: {t}, {b}: {t}, {j}: index):")
            following = self.emit(f"arith.addi {j}, %c1 : index")
            self.arm([*values, a, b], depth, f"scf.yield {{}}, {{}}, {following} : {t}, {t}, index }}}}")
        return [r, s]

    def __str__(self):
        t, add = self.type, self.lines.append
        entry = self.body(["%x", self.emit(f"tensor.cast %table : tensor<4xi32> to {t}"), "%y"], 0)
        if self.random.random() < 0.5:
            add(f"cf.br ^head(%c0, {self.pick(entry)} : index, {t})\n^head(%i: index, %carried: {t}):")
            head = self.body([*entry, "%carried"], 1)
            more = self.emit("arith.cmpi slt, %i, %trips : index")
            add(f"cf.cond_br {more}, ^again, ^done({self.pick(head)} : {t})\n^again:")
            again = self.body(head, 1)
            following = self.emit("arith.addi %i, %c1 : index")
            add(f"cf.br ^head({following}, {self.pick(again)} : index, {t})\n^done(%last: {t}):")
            entry = [*head, "%last"]
        self.arm(entry, 0, f"return {{}}, {{}} : {t}, {t}")
        lines = "\n".join(self.lines)
        return f"""
        util.global private mutable @state = dense<[5, 6, 7, 8]> : tensor<4xi32>
        func.func private @second(%a: {t}, %b: {t}) -> {t} attributes {{noinline}} {{ return %b : {t} }}
        func.func @main(%x: {t}, %y: {t}, %p: i1, %q: i1, %n: index, %trips: index) -> ({t}, {t}) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c2 = arith.constant 2 : index
          %table = arith.constant dense<[100, 200, 300, 400]> : tensor<4xi32>
          {lines}
        }}"""


@pytest.mark.parametrize("seed", range(16))
def test_random_programs_keep_their_results_and_their_books(seed):
    source = str(RandomProgram(seed))
    reference, heap = interpret(parse(source)), Heap(lowered(source))
    x, y = np.int32([1, 2, 3, 4]), np.int32([-10, 20, -30, 40])
    for p, q, trips in [(True, False, 2), (False, True, 0), (False, False, 3)]:
        arguments = x, y, np.bool_(p), np.bool_(q), np.int64(4), np.int64(trips)
        np.testing.assert_array_equal(heap(*arguments), reference(*arguments))


def test_reshapes_and_contiguous_slices_are_free():
    module = lowered("""
    func.func @main(%a: tensor<?x2x3xf32>, %i: index, %j: index) -> f32 {
      %plane = tensor.extract_slice %a[%i, 0, 0] [1, 2, 3] [1, 1, 1] : tensor<?x2x3xf32> to tensor<2x3xf32>
      %flat = tensor.collapse_shape %plane [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
      %hidden = util.optimization_barrier %flat : tensor<6xf32>
      %x = tensor.extract %hidden[%j] : tensor<6xf32>
      return %x : f32
    }""")
    assert count(module, "memref.alloc") == count(module, "stream.cmd.dispatch") == 0
    assert "barrier" not in str(module)
    assert interpret(module)(np.arange(18, dtype=np.float32).reshape(3, 2, 3), 2, 4) == 16


def test_a_conditional_update_in_a_loop_is_in_place():
    heap = Heap(
        lowered("""
    func.func @main(%v: tensor<?xindex>, %n: index) -> tensor<?xindex> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%old = %v) -> (tensor<?xindex>) {
        %odd = arith.index_cast %i : index to i1
        %new = scf.if %odd -> (tensor<?xindex>) {
          %set = tensor.insert %i into %old[%i] : tensor<?xindex>
          scf.yield %set : tensor<?xindex>
        } else {
          scf.yield %old : tensor<?xindex>
        }
        scf.yield %new : tensor<?xindex>
      }
      return %r : tensor<?xindex>
    }""")
    )
    assert heap(np.zeros(6, np.int64), np.int64(6))[0].tolist() == [0, 1, 0, 3, 0, 5]
    assert heap.made == 1


def test_results_share_memory_with_nothing():
    heap = Heap(
        lowered("""
    func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<2xf32>, tensor<2xf32>) {
      %table = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
      %y = arith.negf %x : tensor<4xf32>
      %half = tensor.extract_slice %y[0] [2] [1] : tensor<4xf32> to tensor<2xf32>
      return %x, %y, %y, %half, %table : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<2xf32>, tensor<2xf32>
    }""")
    )
    assert [r.tolist() for r in heap(np.ones(4, np.float32))] == [[1] * 4, [-1] * 4, [-1] * 4, [-1, -1], [1, 2]]


def test_a_switch_frees_what_each_case_drops():
    heap = Heap(
        lowered("""
    func.func @main(%x: tensor<2xf32>, %case: i32) -> tensor<2xf32> {
      %a = arith.negf %x : tensor<2xf32>
      %b = arith.addf %x, %x : tensor<2xf32>
      cf.switch %case : i32, [default: ^done(%x : tensor<2xf32>), 1: ^done(%a : tensor<2xf32>), 2: ^other]
    ^other:
      return %b : tensor<2xf32>
    ^done(%r: tensor<2xf32>):
      return %r : tensor<2xf32>
    }""")
    )
    assert [heap(np.ones(2, np.float32), np.int32(case))[0][0] for case in range(3)] == [1, -1, 2]


def test_a_global_that_grows():
    main = interpret(
        lowered("""
    util.global private mutable @history : tensor<?xi32>
    util.initializer {
      %first = arith.constant dense<7> : tensor<1xi32>
      %any = tensor.cast %first : tensor<1xi32> to tensor<?xi32>
      util.global.store %any, @history : tensor<?xi32>
      util.return
    }
    func.func @main(%x: tensor<1xi32>) -> tensor<?xi32> {
      %old = util.global.load @history : tensor<?xi32>
      %new = tensor.concat dim(0) %old, %x : (tensor<?xi32>, tensor<1xi32>) -> tensor<?xi32>
      util.global.store %new, @history : tensor<?xi32>
      return %old : tensor<?xi32>
    }""")
    )
    assert [main(np.int32([i])).tolist() for i in range(3)] == [[7], [7, 0], [7, 0, 1]]


@pytest.mark.parametrize(
    ("type", "shape"), [("f32", ()), ("0x3xf32", (0, 3)), ("?x3xf32", (0, 3)), ("?x?xf32", (5, 1))]
)
def test_rank_zero_and_empty_tensors(type, shape):
    module = lowered(f"""
    func.func @main(%x: tensor<{type}>) -> tensor<{type}> {{
      %y = arith.negf %x : tensor<{type}>
      return %y : tensor<{type}>
    }}""")
    assert count(module, "stream.cmd.dispatch") == (type != "0x3xf32")
    np.testing.assert_array_equal(
        interpret(module)(np.ones(shape, np.float32)), -np.ones(shape, np.float32), strict=True
    )


def test_shape_tensors_need_no_kernel():
    module = lowered("""
    func.func @main(%n: i64) -> (tensor<2xi64>, tensor<3xi64>) {
      %one = arith.constant 1 : i64
      %pair = tensor.from_elements %n, %one : tensor<2xi64>
      %same = tensor.splat %n : tensor<3xi64>
      return %pair, %same : tensor<2xi64>, tensor<3xi64>
    }""")
    assert count(module, "stream.cmd.dispatch") == 0
    assert [r.tolist() for r in interpret(module)(5)] == [[5, 1], [5, 5, 5]]


def test_a_large_splat_is_not_stored():
    module = lowered("""
    func.func @main() -> tensor<100x100xf32> {
      %x = arith.constant dense<-0.0> : tensor<100x100xf32>
      return %x : tensor<100x100xf32>
    }""")
    assert "memref.global" not in str(module) and np.signbit(interpret(module)()).all()


def test_a_tensor_too_large_for_any_machine_is_refused(monkeypatch):
    monkeypatch.setattr("pyre_nb.ir.attribute_parser.MAX_ELEMENTS", 1 << 64)  # a module may also be built by hand
    source = """func.func @main() -> tensor<4294967296x4294967296xf32> {
      %e = flow.tensor.empty : tensor<4294967296x4294967296xf32>
      return %e : tensor<4294967296x4294967296xf32>
    }"""
    with pytest.raises(CompileError, match=r"2:\d+: error: .* too large"):
        AssignBuffers()(parse(source))


def test_a_chain_of_temporaries_takes_turns_in_the_arena():
    steps = "\n".join(
        f"%y{i} = arith.addf %x{i}, %x{i} : tensor<100xf32>\n"
        f"%x{i + 1} = util.optimization_barrier %y{i} : tensor<100xf32>"
        for i in range(8)
    )
    module = lowered(
        f"func.func @main(%x0: tensor<100xf32>) -> tensor<100xf32> {{ {steps}\nreturn %x8 : tensor<100xf32> }}"
    )
    assert "memref<896xi8>" in str(module) and count(module, "memref.alloc") == 2
    assert str(module).count("flow.executable private") == 1
    assert (Heap(module)(np.ones(100, np.float32))[0] == 256).all()


@pytest.mark.parametrize("seed", range(20))
def test_the_plan_never_overlaps_live_buffers(seed):
    rng = random.Random(seed)
    lifetimes = [Lifetime(2 * i, 2 * (i + rng.randrange(8)) + 1, rng.randrange(1000)) for i in range(40)]
    offsets, top = plan(lifetimes)
    for i, (x, at) in enumerate(zip(lifetimes, offsets, strict=True)):
        assert at % 64 == 0 and at + x.size <= top
        for y, other in zip(lifetimes[:i], offsets, strict=False):
            assert y.end < x.start or at + x.size <= other or other + y.size <= at


def test_the_plan_prefers_what_was_freed_last():
    assert plan([Lifetime(0, 2, 64), Lifetime(1, 3, 64), Lifetime(4, 5, 64)])[0] == [0, 64, 64]
