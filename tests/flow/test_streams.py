"""A stream is one submission, and never allocates."""

import threading

import numpy as np
import pytest
from test_host_buffers import Heap, lowered

import pyre_nb as pyre
from pyre_nb.errors import ExecutionError
from pyre_nb.flow.regions import host_ops
from pyre_nb.ir.passes import ops_named
from pyre_nb.runtime import threads


def chain(type, length=6, between=""):
    """Softmaxes along rows and columns in turn, which cannot share a dispatch."""
    steps = "\n".join(
        f"""%x{i + 1} = linalg.softmax dimension({i % 2}) ins(%x{i} : {type}) outs(%x0 : {type}) -> {type}
        {between if i == 2 else ""}"""
        for i in range(length)
    )
    return f"func.func @main(%x0: {type}) -> {type} {{ {steps}\nreturn %x{length} : {type} }}"


def streams(module):
    return host_ops(module, "stream.cmd.execute")


@pytest.mark.parametrize(("type", "shape"), [("?x16", (5, 16)), ("?x3", (7, 3)), ("?x?", (3, 5)), ("?x16", (0, 16))])
def test_dynamic_temporaries_are_planned(type, shape):
    source, x = chain(f"tensor<{type}xf32>"), np.random.default_rng(0).standard_normal(shape, np.float32)
    (stream,) = streams(module := lowered(source))
    assert not list(ops_named(stream, "memref.alloc", "memref.dealloc"))
    assert len(list(ops_named(stream, "stream.cmd.dispatch"))) >= 6
    heap = Heap(module)
    np.testing.assert_allclose(heap(x)[0], pyre.interpret(source)(x), rtol=1e-5)
    assert heap.made <= 3  # the result, and an arena of each kind


def test_a_read_back_ends_a_submission():
    read = """%c0 = arith.constant 0 : index
    %first = tensor.extract %x3[%c0, %c0] : tensor<4x4xf32>
    %positive = arith.cmpf oeq, %first, %first : f32
    cf.assert %positive, "NaN" """
    assert len(streams(lowered(chain("tensor<4x4xf32>", between=read), strip_assertions=False))) == 2


def test_an_arena_too_large_for_memory_is_an_error():
    type = "tensor<?x16xf32>"
    program = pyre.compile(f"""
    func.func @main(%x: f32, %n: index) -> tensor<16xf32> {{
      %ones = tensor.splat %x[%n] : {type}
      %y = linalg.softmax dimension(1) ins(%ones : {type}) outs(%ones : {type}) -> {type}
      %zeros = arith.constant dense<0.0> : tensor<16xf32>
      %sums = linalg.reduce {{ arith.addf }} ins(%y : {type}) outs(%zeros : tensor<16xf32>) dimensions = [0]
      return %sums : tensor<16xf32>
    }}""")
    with pytest.raises(ExecutionError, match="out of memory"):
        program(1.0, 2**52)
    assert program(1.0, 32).tolist() == [2] * 16


def test_the_pool_is_given_back_after_success_failure_and_contention():
    type = "tensor<512x512xi32>"
    program = pyre.compile(f"""
    func.func @main(%x: {type}, %y: {type}) -> {type} {{
      %zeros = arith.constant dense<0> : tensor<512xi32>
      %sums = linalg.reduce {{ arith.addi }} ins(%x : {type}) outs(%zeros : tensor<512xi32>) dimensions = [1]
      %wide = linalg.broadcast ins(%sums : tensor<512xi32>) outs(%x : {type}) dimensions = [0]
      %0 = arith.divsi %wide, %y : {type}
      return %0 : {type}
    }}""")
    ones, before, results = np.ones((512, 512), np.int32), threads.get_num_threads(), []
    assert ".stream" in program.llvm_ir
    pyre.set_num_threads(3)
    try:
        with pytest.raises(ExecutionError, match="zero"):
            program(ones, 0 * ones)
        assert threads._pool[threads.BUSY // 8] == 0
        callers = [
            threading.Thread(target=lambda: results.extend((program(ones, ones) == 512).all() for _ in range(5)))
            for _ in range(3)
        ]
        for caller in callers:
            caller.start()
        for caller in callers:
            caller.join()
        assert results == [True] * 15 and threads._pool[threads.BUSY // 8] == 0
    finally:
        pyre.set_num_threads(before)
