"""Living in someone's process: threads, forks, Ctrl-C, and memory that stays flat."""

import ctypes
import gc
import mmap
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.runtime.threads import get_num_threads

SCALE = """
func.func @main(%x: tensor<?xf32>, %k: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.mulf %x, %k : tensor<?xf32>
  return %y : tensor<?xf32>
}"""
TINY = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %k = arith.constant dense<FACTOR.0> : tensor<4xf32>
  %y = arith.mulf %x, %k : tensor<4xf32>
  return %y : tensor<4xf32>
}"""
COUNTER = """
util.global private mutable @count = dense<0> : tensor<100000xi64>
func.func @main() -> tensor<100000xi64> {
  %one = arith.constant dense<1> : tensor<100000xi64>
  %old = util.global.load @count : tensor<100000xi64>
  %new = arith.addi %old, %one : tensor<100000xi64>
  util.global.store %new, @count : tensor<100000xi64>
  return %new : tensor<100000xi64>
}"""
# Each function gives `n` after about `n` turns, each in a different kind of loop.
LOOPS = """
func.func @scalars(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %c0) -> index {
    %j = arith.addi %i, %c1 : index
    %t = arith.maxsi %s, %j : index
    scf.yield %t : index
  }
  return %r : index
}
func.func @branches(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  cf.br ^loop(%c0 : index)
^loop(%i: index):
  %j = arith.addi %i, %c1 : index
  %more = arith.cmpi slt, %j, %n : index
  cf.cond_br %more, ^loop(%j : index), ^done
^done:
  return %j : index
}
func.func @recursion(%n: index) -> index {
  %c1 = arith.constant 1 : index
  %leaf = arith.cmpi sle, %n, %c1 : index
  %r = scf.if %leaf -> index {
    scf.yield %n : index
  } else {
    %half = arith.shrui %n, %c1 : index
    %rest = arith.subi %n, %half : index
    %a = func.call @recursion(%half) : (index) -> index
    %b = func.call @recursion(%rest) : (index) -> index
    %sum = arith.addi %a, %b : index
    scf.yield %sum : index
  }
  return %r : index
}
func.func @tensors(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zeros = arith.constant dense<0> : tensor<300000xindex>
  %ones = arith.constant dense<1> : tensor<300000xindex>
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %zeros) -> tensor<300000xindex> {
    %t = arith.addi %s, %ones : tensor<300000xindex>
    scf.yield %t : tensor<300000xindex>
  }
  %first = tensor.extract %r[%c0] : tensor<300000xindex>
  return %first : index
}
func.func @in_a_kernel(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c300 = arith.constant 300000 : index
  %zeros = arith.constant dense<0> : tensor<300000xindex>
  %last = arith.subi %c300, %c1 : index
  %limits = tensor.insert %n into %zeros[%last] : tensor<300000xindex>
  %r = linalg.map ins(%limits : tensor<300000xindex>) outs(%zeros : tensor<300000xindex>) (%limit: index, %o: index) {
    %end = scf.while (%i = %c0) : (index) -> index {
      %more = arith.cmpi slt, %i, %limit : index
      scf.condition(%more) %i : index
    } do {
    ^bb0(%i: index):
      %j = arith.addi %i, %c1 : index
      scf.yield %j : index
    }
    linalg.yield %end : index
  }
  %found = tensor.extract %r[%last] : tensor<300000xindex>
  return %found : index
}"""
X = np.arange(200_001, dtype=np.float32)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def tiny(factor):
    return TINY.replace("FACTOR", str(factor))


def in_new_process(function, *arguments):
    """Run a function of this file where nothing is loaded yet, and a hang or a crash harms no other test."""
    code = "import faulthandler, runpy; faulthandler.dump_traceback_later(600, exit=True); "
    code += f"runpy.run_path({__file__!r})[{function.__name__!r}](*{arguments!r})"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@contextmanager
def threads(count):
    before = get_num_threads()
    pyre.set_num_threads(count)
    try:
        yield
    finally:
        pyre.set_num_threads(before)


@contextmanager
def handler_after(seconds, handler):
    """Send a signal when the process has computed for that long, however busy the machine is."""
    before = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize("workers", [1, 3, 64])
def test_many_threads_call_several_programs(workers):
    scale, counter = pyre.compile(SCALE), pyre.compile(COUNTER)

    def work(k):
        assert (scale(X[k:], np.full(X.size - k, k, np.float32)) == X[k:] * k).all()
        counts = counter()
        assert (counts == counts[0]).all()
        return counts[0]

    with threads(workers), ThreadPoolExecutor(12) as pool:
        assert sorted(pool.map(work, range(120))) == list(range(1, 121))


def first_compiles_from_threads():
    sys.setswitchinterval(1e-5)
    start = threading.Barrier(6)
    hlo = tiny(5).replace("arith.mulf", "stablehlo.multiply")

    def work(k):
        start.wait()
        if k == 4:
            assert pyre.jit(lambda x: x * 4)(X[:4])[1] == 4
        program = pyre.compile(hlo if k == 5 else tiny(k))
        assert program(X[:4])[1] == k
        return program

    with ThreadPoolExecutor(6) as pool:
        programs, filters = list(pool.map(work, range(6))), list(warnings.filters)
        assert all(pool.map(lambda program: "flow.executable" in str(program.ir("flow")), programs))
    assert warnings.filters == filters


def test_threads_compile_at_once():
    in_new_process(first_compiles_from_threads)


def forks_among_busy_threads():
    pyre.set_num_threads(3)
    scale, counter, done = pyre.compile(SCALE), pyre.compile(COUNTER), threading.Event()

    def repeat(action):
        while not done.is_set():
            action()

    actions = [lambda: scale(X, X), counter, lambda: pyre.compile(SCALE)]
    with ThreadPoolExecutor(3) as pool:
        busy, statuses = [pool.submit(repeat, action) for action in actions], []
        for k in range(8):
            if not (child := os.fork()):
                signal.alarm(120)
                counts = counter()
                right = (counts == counts[0]).all() and (scale(X, X) == X * X).all()
                os._exit(0 if right and pyre.compile(tiny(k))(X[:4])[1] == k else 1)
            statuses.append(os.waitpid(child, 0)[1])
        done.set()
    assert statuses == [0] * 8 and not any(each.exception() for each in busy)


@pytest.mark.slow
def test_a_fork_while_other_threads_call_and_compile():
    in_new_process(forks_among_busy_threads)


def interrupted_loops():
    loops = pyre.compile(LOOPS)
    for count in (1, 3):
        pyre.set_num_threads(count)
        for name in loops:
            with pytest.raises(KeyboardInterrupt), handler_after(0.02, signal.default_int_handler):
                loops[name](1 << 60)
            assert loops[name](5) == 5

    seen = []

    def patient(*_):
        seen.append(loops["tensors"](3))
        if len(seen) == 2:
            raise TimeoutError
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)

    with pytest.raises(TimeoutError), handler_after(0.01, patient):
        loops["in_a_kernel"](1 << 60)
    assert seen == [3, 3]


def test_ctrl_c_stops_every_kind_of_loop_and_other_handlers_do_not():
    in_new_process(interrupted_loops)


def ctrl_c_when_running(fence):
    def press():
        while not fence.running():
            time.sleep(0.001)
        time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=press).start()


def interrupted_fences():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
    loops = pyre.compile(LOOPS, execution_model="async-external")
    for count in (1, 3):
        pyre.set_num_threads(count)
        for name in loops:
            endless = loops[name](1 << 60)
            later, unrelated = loops[name](endless), loops[name](5)
            with pytest.raises(KeyboardInterrupt):
                ctrl_c_when_running(endless)
                (later.result if count == 1 else endless.exception)()
            assert unrelated.result(60) == 5 and isinstance(endless.exception(), CancelledError)
            with pytest.raises(CancelledError):
                later.result(60)
    ctrl_c_when_running(last := loops["in_a_kernel"](1 << 60))
    with pytest.raises(KeyboardInterrupt):
        last.result()


def test_ctrl_c_stops_the_calls_behind_a_fence_and_the_process_can_end():
    assert not in_new_process(interrupted_fences).stderr


def test_a_loop_over_scalars_counts_its_turns_in_a_register():
    source = LOOPS.partition("func.func @branches")[0]
    body = pyre.compile(source, "--iree-llvmcpu-target-triple=x86_64-linux-gnu").assembly.partition(".Lfunc_end0")[0]
    assert "call" in body and "(%rsp)" not in body


def interrupted_compiles():
    expected = str(pyre.compile(tiny(1)).ir("llvm"))
    sys.unraisablehook = lambda _: None  # Python drops an interrupt that lands in a finalizer
    interrupted = 0
    for k in range(1, 16):
        try:
            with handler_after(0.004 * k, signal.default_int_handler):
                pyre.compile(LOOPS)
        except KeyboardInterrupt:
            interrupted += 1
    assert interrupted > 5 and str(pyre.compile(tiny(1)).ir("llvm")) == expected
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(pyre.compile, LOOPS).result()["tensors"](4) == 4


@pytest.mark.slow
def test_ctrl_c_during_a_compile_leaves_the_compiler_whole():
    in_new_process(interrupted_compiles)


def footprint():
    """Resident kilobytes, mappings, threads and open files."""
    gc.collect()
    own = Path("/proc/self")
    pages = int((own / "statm").read_text().split()[1])
    counts = len((own / "maps").read_text().splitlines()), len(os.listdir(own / "task")), len(os.listdir(own / "fd"))
    return np.array([pages * os.sysconf("SC_PAGESIZE") // 1024, *counts])


def steady_compiles(times):
    def compiles(factors):
        for k in factors:
            assert pyre.compile(tiny(k))(X[:4])[1] == k
            gc.collect()
        return footprint()

    compiles([0])
    gc.freeze()
    before = compiles(range(40))
    kilobytes, mappings, *others = compiles(range(40, 40 + times)) - before
    print(kilobytes, mappings, others)
    assert kilobytes < 400 + 6 * times and mappings < 10 and others == [0, 0]


@on_linux
@pytest.mark.slow
def test_compiles_keep_next_to_nothing():
    in_new_process(steady_compiles, 120)


@on_linux
def test_calls_keep_nothing():
    scale, x, strided = pyre.compile(SCALE), X[:4], X[:8:2]

    def calls():
        for first in (*[x] * 9, strided):
            scale(first, x)
        for bad in (X[:3], "text"):
            try:
                scale(x, bad)
            except pyre.PyreError:
                continue
            raise AssertionError("the call was not refused")

    for _ in range(100):
        calls()
    before, references = footprint(), sys.getrefcount(x) + sys.getrefcount(x.dtype)
    for _ in range(10_000):
        calls()
    kilobytes, _, *others = footprint() - before
    gained = sys.getrefcount(x) + sys.getrefcount(x.dtype) - references
    assert kilobytes < 300 and max(others) <= 0 and abs(gained) < 100


def loads_among_far_holes():
    """Leave the system only single free pages, gigabytes apart, before the open space below them."""
    program, x = pickle.dumps(pyre.jit(lambda x: np.exp(x)).compile(X[:4])), np.zeros(4, np.float32)
    libc, page, gap = ctypes.CDLL(None), mmap.PAGESIZE, 3 << 30
    libc.mmap.restype = ctypes.c_void_p

    def reserve(size):
        return libc.mmap(None, ctypes.c_size_t(size), 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, ctypes.c_long(0))

    wall = reserve(9 * gap)
    while reserve(page) > wall:
        pass
    for i in range(1, 9):
        libc.munmap(ctypes.c_void_p(wall + i * gap), ctypes.c_size_t(page))
    assert (pickle.loads(program)(x) == 1).all()


@on_linux
def test_code_stays_near_its_constants_in_a_process_with_huge_arrays():
    in_new_process(loads_among_far_holes)


def exits_during_a_call():
    loops, started = pyre.compile(LOOPS), threading.Event()
    threading.Thread(target=lambda: (started.set(), loops["tensors"](1 << 60)), daemon=True).start()
    started.wait()
    loops["tensors"](50)


def test_the_process_may_end_while_a_daemon_thread_is_in_a_call():
    assert not in_new_process(exits_during_a_call).stderr
