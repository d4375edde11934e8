"""Calling, failing, threads, memory and other processes."""

import json
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from pyre_nb.errors import ArgumentError, ExecutionError, OptionError, PyreError
from pyre_nb.ir.parser import parse
from pyre_nb.llvmcpu.convert_to_llvm import ConvertToLLVM
from pyre_nb.llvmcpu.serialize import serialize
from pyre_nb.runtime.allocator import cached_bytes, release_cached_memory
from pyre_nb.runtime.loader import load
from pyre_nb.runtime.threads import get_num_threads, set_num_threads

LOOKUP = """
memref.global "private" constant @table : memref<4xf32> = dense<[1.0, 2.0, 4.0, 8.0]>
flow.executable private @lookup {
  flow.executable.export public @gather attributes {sources = ["node"]}
  builtin.module {
    func.func @gather(%table: memref<4xf32>, %keys: memref<?xi64>, %n: index, %gain: f32, %out: memref<?xf32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      scf.parallel (%i) = (%c0) to (%n) step (%c1) {
        %key = memref.load %keys[%i] : memref<?xi64>
        %at = arith.index_cast %key : i64 to index
        %inside = arith.cmpi ult, %at, %c4 : index
        cf.assert %inside, "no such key"
        %value = memref.load %table[%at] : memref<4xf32>
        %scaled = arith.mulf %value, %gain : f32
        memref.store %scaled, %out[%i] : memref<?xf32>
        scf.reduce
      }
      return
    }
  }
}
func.func @main(%keys: memref<?xi64> {iree.abi.name = "keys"}, %gain: f32 {iree.abi.name = "gain"}) -> memref<?xf32> {
  %c0 = arith.constant 0 : index
  %n = memref.dim %keys, %c0 : memref<?xi64>
  %table = memref.get_global @table : memref<4xf32>
  %out = memref.alloc(%n) : memref<?xf32>
  stream.cmd.dispatch @lookup::@gather(%table, %keys, %n, %gain, %out)
    : (memref<4xf32>, memref<?xi64>, index, f32, memref<?xf32>)
  return %out : memref<?xf32>
}"""
KEYS = np.arange(1001) % 4


@pytest.fixture(scope="module")
def binary():
    return serialize(ConvertToLLVM()(parse(LOOKUP, "lookup.mlir")))


@pytest.fixture(scope="module")
def main(binary):
    return load(binary).functions["main"]


@pytest.fixture(params=[1, 2, 5])
def threads(request):
    before = get_num_threads()
    set_num_threads(request.param)
    yield
    set_num_threads(before)


def test_every_workgroup_runs(main, threads):
    for count in [*range(12), 1001] * 20:
        np.testing.assert_array_equal(main(KEYS[:count], count), count * 2.0 ** KEYS[:count])


def test_a_failure_in_any_thread_is_reported_and_leaks_nothing(main, threads):
    release_cached_memory()
    main(KEYS, 1)
    cached = cached_bytes()
    for place in [0, 500, 1000] * 10:
        with pytest.raises(ExecutionError, match=r"lookup.mlir:14:9: error: no such key\n.*cf.assert"):
            main(np.where(np.arange(1001) == place, -1, KEYS), 1)
        assert cached_bytes() == cached
    np.testing.assert_array_equal(main(KEYS, 1), 2.0**KEYS)


def test_concurrent_callers_while_the_pool_is_resized(main, threads):
    def work(gain):
        if gain % 50 == 0:
            set_num_threads(1 + gain % 3)
        return (main(KEYS, gain) == gain * 2.0**KEYS).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(400)))


@pytest.mark.parametrize("count", [0, -1, 2.5, "many", True, 10**6])
def test_bad_thread_counts(count):
    with pytest.raises(OptionError, match="whole number"):
        set_num_threads(count)


def test_awkward_arrays_work_and_are_not_written(main):
    read_only = KEYS.copy()
    read_only.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + KEYS.tobytes(), np.int64, offset=1)
    others = [KEYS.astype(">i8"), KEYS.astype(np.uint64), KEYS.astype(np.longlong), KEYS.tolist()]
    for keys in [read_only, unaligned, np.repeat(KEYS, 2)[::2], *others]:
        np.testing.assert_array_equal(main(keys, np.float32(1)), 2.0**KEYS)
        np.testing.assert_array_equal(keys, KEYS)
    np.testing.assert_array_equal(main(gain=2, keys=[3]), [16])


@pytest.mark.parametrize(
    ("positional", "named", "message"),
    [
        ((KEYS,), {}, "takes 2 arguments, but got 1; missing 'gain'"),
        ((KEYS, 1, 1), {}, "but got 3"),
        ((KEYS, 1), {"gain": 1}, "given twice"),
        ((KEYS,), {"gian": 1}, "no argument named 'gian'"),
        ((KEYS[None], 1), {}, "but it is 1x1001xi64"),
        ((KEYS.astype(np.int32), 1), {}, "astype"),
        (([0.5], 1), {}, "but it is 1xf64"),
        (([[1], [1, 2]], 1), {}, "argument 'keys'"),
        ((KEYS, None), {}, "NoneType"),
        ((KEYS, "1"), {}, "str"),
    ],
)
def test_wrong_arguments_show_the_signature(main, positional, named, message):
    with pytest.raises(ArgumentError, match=message) as raised:
        main(*positional, **named)
    assert "main(keys: ?xi64, gain: f32) -> (?xf32)" in str(raised.value)


def test_results_are_the_callers_own(native):
    twice = native("""
    func.func @twice(%x: memref<2xbf16>, %byte: i8) -> (memref<2xbf16>, memref<2xbf16>, i8 {pyre.dtype = "uint8"}) {
      return %x, %x, %byte : memref<2xbf16>, memref<2xbf16>, i8
    }""")["twice"]
    x = np.array([1, 2], ml_dtypes.bfloat16)
    references = sys.getrefcount(x)
    first, second, byte = twice(x, -1)
    first[:] = 0
    del twice
    assert second.tolist() == x.tolist() == [1, 2] and second.dtype == x.dtype and byte == np.uint8(255)
    assert first.ctypes.data % 64 == 0 and sys.getrefcount(x) == references


def test_repeated_calls_take_no_page_faults(main):
    keys = np.zeros(1 << 17, np.int64)
    main(keys, 1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(10):
        main(keys, 1)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 128


def test_allocation_fails_cleanly_and_the_cache_is_bounded(native):
    make = native("""
    func.func @make(%m: index, %n: index) -> memref<?x?xf32> {
      %r = memref.alloc(%m, %n) : memref<?x?xf32>
      return %r : memref<?x?xf32>
    }""")["make"]
    for sizes in [(1 << 30, 1 << 30), (1 << 32, 1 << 32), (-1, -1), (0, -1)]:
        with pytest.raises(ExecutionError, match="cannot allocate"):
            make(*sizes)
    for megabytes in (100, 150, 200, 300, 600):
        assert make(megabytes, 1 << 18).shape == (megabytes, 1 << 18)
        assert cached_bytes() <= 512 << 20
    release_cached_memory()
    assert cached_bytes() == 0


def test_profile(main):
    [dispatch] = main.profile(KEYS, 1)
    assert (dispatch.name, dispatch.sources, dispatch.calls) == ("gather", ("node",), 1) and dispatch.seconds > 0
    assert dispatch.operands == ((4,), (1001,), 1001, None, (1001,))


def test_code_for_another_machine_is_refused(binary):
    for change, message in [
        ({"triple": "aarch64-windows"}, "which this machine cannot run"),
        ({"features": "+sve2,+xop"}, "lacks"),
    ]:
        with pytest.raises(PyreError, match=message):
            load(replace(binary, manifest=binary.manifest | change))


NEW_PROCESS = """
import json, os, pathlib, sys
import numpy as np
from pyre_nb.llvmcpu.binary import Binary
from pyre_nb.runtime.loader import load
from pyre_nb.runtime.threads import get_num_threads

folder = pathlib.Path(sys.argv[1])
manifest = json.loads((folder / "manifest.json").read_text())
main = load(Binary((folder / "code.o").read_bytes(), manifest, (np.load(folder / "table.npy"),))).functions["main"]
keys = np.arange(100) % 4
assert get_num_threads() == 3 and "xdsl" not in sys.modules
assert main(keys, 1).sum() == 375
if not (child := os.fork()):
    os._exit(int(main(keys, 2).sum() != 750))
assert os.waitpid(child, 0)[1] == 0
kept_until_exit = main(keys, 1)
"""


def test_an_object_runs_in_a_new_process_and_after_a_fork(binary, tmp_path):
    (tmp_path / "code.o").write_bytes(binary.code)
    (tmp_path / "manifest.json").write_text(json.dumps(binary.manifest))
    np.save(tmp_path / "table.npy", binary.constants[0])
    environment = os.environ | {"PYRE_NUM_THREADS": "3"}
    subprocess.run([sys.executable, "-c", NEW_PROCESS, tmp_path], env=environment, check=True, timeout=60)
