"""Under guard pages, valid programs touch only their own memory, and mistakes raise `PyreError`."""

from contextlib import closing

import numpy as np
import pytest

import pyre_nb as pyre
from fuzz.guard_pages import SEPARATE_BUFFERS, guard_pages
from fuzz.trials import Child
from pyre_nb.api.stepping import lower_to
from pyre_nb.llvmcpu.serialize import serialize
from pyre_nb.runtime.program import Program


@pytest.fixture(scope="module")
def child():
    with closing(Child(cpu_seconds=120)) as process:
        yield process


def guarded(source, *flags):
    """The program and its memory, with the buffers against each of their guards in turn."""
    options = pyre.Options(SEPARATE_BUFFERS, *flags)
    binary = serialize(lower_to(pyre.parse(source, options), options, "llvm"))
    for at_end in (True, False):
        with guard_pages(at_end) as memory:
            yield Program(binary), memory


def outcomes(source, *calls):
    """For each side and each call, the result as a list, or the error's message."""
    found = []
    for program, memory in guarded(source):
        for arguments in calls:
            try:
                found.append(program(*(memory.copy(np.asarray(x)) for x in arguments)).tolist())
            except pyre.PyreError as error:
                found.append(error.message)
    return found


# Past the phase that adds the guards, nothing stands between these programs and the pages.
UNCHECKED = """
module attributes {{pyre.phase = "stream"}} {{
func.func @main(%x: memref<3xf32>, %i: index) -> f32 {{
  %a = memref.alloc() : memref<3xf32>
  memref.copy %x, %a : memref<3xf32> to memref<3xf32>
  {}
  return %y : f32
}} }}"""
READ_ARGUMENT, READ_TEMPORARY = (f"%y = memref.load %{name}[%i] : memref<3xf32>" for name in "xa")


@pytest.mark.parametrize(
    ("body", "index"),
    [
        *((body, index) for body in (READ_ARGUMENT, READ_TEMPORARY) for index in (-1, 3)),
        (f"memref.dealloc %a : memref<3xf32> {READ_TEMPORARY}", 0),
        (f"{READ_ARGUMENT} %z = arith.negf %y : f32 memref.store %z, %x[%i] : memref<3xf32>", 0),
    ],
)
def test_the_pages_catch_a_stray_access(child, body, index):
    assert child(outcomes, UNCHECKED.format(body), (np.float32([1, 2, 3]), index)) == ("crash", "SIGSEGV")


def test_the_pages_allow_the_first_and_the_last_element(child):
    x = np.float32([1, 2, 3])
    assert child(outcomes, UNCHECKED.format(READ_TEMPORARY), (x, 0), (x, 2)) == [1, 3] * 2


V = "tensor<?xi32>"
LOOKUP = f"""
func.func @main(%table: {V}, %keys: {V}, %x: {V}) -> {V} {{
  %r = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}} ins(%keys : {V}) outs(%x : {V}) {{
  ^bb0(%key: i32, %dividend: i32):
    %i = arith.index_cast %key : i32 to index
    %divisor = tensor.extract %table[%i] : {V}
    %quotient = arith.divsi %dividend, %divisor : i32
    linalg.yield %quotient : i32
  }} -> {V}
  return %r : {V}
}}"""
SQUARE = """
func.func @main(%n: index) -> tensor<?x?xi32> {
  %one = arith.constant 1 : i32
  %r = tensor.splat %one[%n, %n] : tensor<?x?xi32>
  return %r : tensor<?x?xi32>
}"""
TABLE, KEYS, SIXES = np.int32([2, 0, 3]), np.zeros(100_001, np.int32), np.full(100_001, 6, np.int32)
LAST = np.int32(np.arange(KEYS.size) == KEYS.size - 1)
LOOKUP_MISTAKES = {
    "out of range": (TABLE, 3 * LAST, SIXES),
    "index is out": (TABLE, -LAST, SIXES),
    "division by zero": (TABLE, LAST, SIXES),
    "does not match": (TABLE, KEYS, SIXES[1:]),
}
SQUARE_MISTAKES = {"negative": (-1,), "too large": (2**32,), "out of memory": (2**24,)}


@pytest.mark.parametrize(
    ("source", "mistakes", "valid", "result"),
    [(LOOKUP, LOOKUP_MISTAKES, (TABLE, KEYS, SIXES), [3] * KEYS.size), (SQUARE, SQUARE_MISTAKES, (2,), [[1, 1]] * 2)],
    ids=["lookup", "square"],
)
def test_a_mistake_raises_and_the_next_call_works(child, source, mistakes, valid, result):
    found = child(outcomes, source, *(call for mistake in mistakes.values() for call in (mistake, valid)))
    assert all(wanted in message for wanted, message in zip([*mistakes] * 2, found[::2], strict=True))
    assert found[1::2] == [result] * 2 * len(mistakes)


@pytest.mark.parametrize("phase", ["input", "abi", "preprocessing"])
def test_a_module_that_goes_on_without_its_preprocessing_flags_is_guarded(child, phase):
    printed = str(lower_to(pyre.parse(LOOKUP), pyre.Options(preprocessing_passes="builtin.module(cse)"), phase))
    found = child(outcomes, printed, *LOOKUP_MISTAKES.values())
    assert all(wanted in message for wanted, message in zip([*LOOKUP_MISTAKES] * 2, found, strict=True))


def checks_run(path):
    functions = (f for program, _ in guarded(path) for f in program.functions.values())
    return len([f() for f in functions if not f.signature.arguments])


def model_error(path):
    data = np.load(path.with_name(f"{path.name.partition('.')[0]}.npz"))
    return max(
        np.abs(program(memory.copy(data["input"])) - data["expected"]).max() for program, memory in guarded(path)
    )


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["linalg", "stablehlo", "tosa"])
def test_the_corpus_stays_inside_its_buffers(corpus, child, folder):
    found = {path.name: child(checks_run, path) for path in sorted((corpus / "iree" / folder).glob("*.mlir"))}
    assert found and {name: n for name, n in found.items() if not isinstance(n, int) or not n} == {}


@pytest.mark.slow
@pytest.mark.parametrize("model", ["mlp", "convnet", "encoder", "decoder"])
def test_the_models_stay_inside_their_buffers(corpus, child, model):
    error = child(model_error, corpus / "torch-mlir" / f"{model}.linalg.mlir")
    assert isinstance(error, np.floating) and error < 1e-4, error
