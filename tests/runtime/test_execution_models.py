"""Execution models, initialization, and the library for C."""

import asyncio
import gc
import os
import pickle
import shutil
import subprocess
import sys
import threading
import weakref
from concurrent.futures import CancelledError, Future, wait
from functools import cache

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.cli.main import main
from pyre_nb.runtime import loader

W = np.random.default_rng(0).standard_normal((32, 32)).astype(np.float32)
X = np.random.default_rng(1).standard_normal((37, 32)).astype(np.float32)
T = "tensor<?x32xf32>"
LAYERS = f"""
func.func @main(%x: {T} {{iree.abi.name = "x"}}) -> {T} {{
  %w = arith.constant dense<"0x{W.tobytes().hex()}"> : tensor<32x32xf32>
  %h = linalg.matmul ins(%x, %w : {T}, tensor<32x32xf32>) outs(%x : {T}) -> {T}
  %t = math.tanh %h : {T}
  %y = linalg.matmul ins(%t, %w : {T}, tensor<32x32xf32>) outs(%t : {T}) -> {T}
  return %y : {T}
}}"""
SCALARS = """
util.global private mutable @total = 0 : i32
func.func @add(%n: i32 {iree.abi.name = "n"}) -> i32 {
  %old = util.global.load @total : i32
  %new = arith.addi %old, %n : i32
  util.global.store %new, @total : i32
  return %new : i32
}
func.func @divmod(%a: i32, %b: i32) -> (i32, i32) {
  %q = arith.divsi %a, %b : i32
  %r = arith.remsi %a, %b : i32
  return %q, %r : i32, i32
}
func.func @exp(%x: f32) -> (f32, f64) {
  %y = math.exp %x : f32
  %one = util.unfoldable_constant 1.0 : f64
  %e = math.exp %one : f64
  return %y, %e : f32, f64
}"""
SECONDS = 60


def layers(x):
    t = np.tanh(x + x @ W)
    return t + t @ W


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)


@cache
def compiled(source, model, **keywords):
    return pyre.compile(source, execution_model=model, **keywords)


@pytest.mark.parametrize("model", ["async-internal", "async-external", "inline-dynamic", "inline-static", "host-only"])
def test_each_model_survives_saving_and_pickling(model, tmp_path):
    program = compiled(SCALARS if model == "host-only" else LAYERS, model)
    program.save(tmp_path / "p.pyre")
    for copy in program, pyre.load(tmp_path / "p.pyre"), pickle.loads(pickle.dumps(program)):
        if model == "host-only":
            assert copy["divmod"](17, 5) == (3, 2)
            continue
        y = copy(X)
        assert isinstance(y, Future) == (model == "async-external")
        close(y.result(SECONDS) if model == "async-external" else y, layers(X))
        assert len(copy.profile(X)) == 2


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts threads as Linux lists them")
@pytest.mark.parametrize("model, more", [("async-internal", 2), ("inline-dynamic", 0), ("inline-static", 0)])
def test_inline_models_start_no_thread(model, more, tmp_path):
    compiled(LAYERS, model).save(tmp_path / "p.pyre")
    script = """if True:
        import os, sys, numpy, pyre_nb
        program, before = pyre_nb.load(sys.argv[1]), len(os.listdir("/proc/self/task"))
        program(numpy.ones((4096, 32), "f"))
        print(len(os.listdir("/proc/self/task")) - before)"""
    line = [sys.executable, "-c", script, tmp_path / "p.pyre"]
    assert int(subprocess.check_output(line, env=os.environ | {"PYRE_NUM_THREADS": "3"})) == more


def test_inline_models_submit_nothing():
    assert "stream.cmd.execute" in str(compiled(LAYERS, "async-internal").ir("hal"))
    assert "stream.cmd.execute" not in str(compiled(LAYERS, "inline-dynamic").ir("hal"))


def test_host_only_runs_scalars_and_refuses_tensors():
    program = compiled(SCALARS, "host-only").fresh()
    assert [program["add"](2), program["add"](3)] == [2, 5]
    close(program["exp"](2.0), np.exp([2, 1]))
    with pytest.raises(pyre.ExecutionError, match="division by zero"):
        program["divmod"](1, 0)
    with pytest.raises(pyre.CompileError, match=r"2:1: .*compiles scalars only.*tensor<\?x32xf32>"):
        pyre.compile(LAYERS, "--iree-execution-model=host-only")


@pytest.mark.filterwarnings("error")
def test_host_only_obeys_a_flag_or_warns_of_it(tmp_path):
    files = {name: tmp_path / f"{name}.irpa" for name in ("parameter_export", "parameter_splat")}
    obeyed = {"demote_i64_to_i32": True, "opt_level": "O0", "target_cpu": "host", "const_eval": True, **files}
    program = pyre.compile(SCALARS, execution_model="host-only", parameters=[files["parameter_export"]], **obeyed)
    assert program["add"](3) == 3 and files["parameter_splat"].exists()
    idle = ["--iree-opt-const-eval=false", "--iree-opt-data-tiling", "--iree-flow-trace-dispatch-tensors"]
    with pytest.warns(pyre.PyreWarning, match="no effect under --iree-execution-model=host-only") as caught:
        pyre.compile(SCALARS, idle, execution_model="host-only")
    assert [each.message.message.split()[0] for each in caught] == [flag.partition("=")[0] for flag in idle]


def test_calls_chain_without_blocking_and_read_after_the_wait_fence():
    program, x, go, signal = compiled(LAYERS, "async-external"), np.zeros_like(X), Future(), pyre.Fence()
    first = program(x, go, signal)
    second = program(x=first)
    close(program(X).result(SECONDS), layers(X))
    assert first is signal and not first.done() and not second.done()
    x[...] = X
    go.set_result(None)
    assert not wait([first, second], SECONDS).not_done
    close(second.result(), layers(first.result()))
    close(first.result(), layers(X))
    assert program["main"].reflection["iree.abi.model"] == "coarse-fences"


def test_a_long_chain_keeps_its_order_and_can_be_awaited():
    add, go = compiled(SCALARS, "async-external").fresh()["add"], pyre.Fence()
    fences = [go]
    for _ in range(3000):
        fences.append(add(1, fences[-1]))
    go.set_result(None)

    async def last():
        return await asyncio.wrap_future(fences[-1])

    assert asyncio.run(last()) == 3000 and fences[7].result() == 7


def test_failures_and_cancellations_reach_every_later_call():
    program, go = compiled(SCALARS, "async-external").fresh(), pyre.Fence()
    add, divide = program["add"], program["divmod"]
    with pytest.raises(pyre.ExecutionError, match="division by zero"):
        add(divide(1, 0).select(0)).result(SECONDS)
    cancelled = add(100, go)
    later = add(cancelled)
    assert cancelled.cancel()
    go.set_result(None)
    assert isinstance(later.exception(SECONDS), CancelledError)
    assert isinstance(add("seven").exception(SECONDS), pyre.ArgumentError)
    assert isinstance(divide(7, 2).select(2).exception(SECONDS), pyre.ArgumentError)
    assert add(divide(17, 5).select(1)).result(SECONDS) == 2


def test_a_finished_chain_keeps_no_earlier_result():
    program = compiled(LAYERS, "async-external")
    last = program(first := program(X))
    last.result(SECONDS), program(X).result(SECONDS)  # the queue has let go of the two calls
    first = weakref.ref(first)
    gc.collect()
    assert first() is None


def test_fences_that_cannot_work_are_refused():
    add, go, signal = compiled(SCALARS, "async-external")["add"], pyre.Fence(), pyre.Fence()
    add(0, go, signal)
    for extra in (3,), (None, Future()), (None, None, None), (go, go), (None, signal):
        with pytest.raises(pyre.ArgumentError):
            add(0, *extra)


def test_the_command_waits_for_the_fence(tmp_path, capsys):
    compiled(SCALARS, "async-external").save(tmp_path / "p.pyre")
    assert main(["run", str(tmp_path / "p.pyre"), "--function=add", "--input=i32=4"]) == 0
    assert capsys.readouterr().out == "i32=4\n"


@pytest.mark.parametrize("model", ["async-internal", "async-external"])
def test_async_initialization_returns_first_and_calls_wait(model, monkeypatch):
    data = pickle.dumps(pyre.compile(LAYERS, execution_model=model, initialization_mode="async", const_eval=False))
    gate, start = threading.Event(), loader.in_background
    monkeypatch.setattr(loader, "in_background", lambda work: start(lambda: gate.wait(SECONDS) and work()))
    program = pickle.loads(data)
    assert not program.initialized.done()
    threading.Timer(0.05, gate.set).start()
    close(program(X).result(SECONDS) if model == "async-external" else program(X), layers(X))
    assert program.initialized.done() and compiled(LAYERS, model).initialized is None


FAILING_START = """
util.global private mutable @zero = 0 : i32
util.initializer {
  %zero = util.global.load @zero : i32
  %q = arith.divsi %zero, %zero : i32
  util.global.store %q, @zero : i32
  util.return
}
func.func @main() -> i32 {
  %q = util.global.load @zero : i32
  return %q : i32
}"""


def test_a_failed_initializer_fails_the_load_or_else_every_call():
    with pytest.raises(pyre.ExecutionError, match="division by zero"):
        pyre.compile(FAILING_START, "--iree-scheduling-initialization-mode=sync", const_eval=False)
    program = pyre.compile(FAILING_START, "--iree-scheduling-initialization-mode=async", const_eval=False)
    for _ in range(2):
        with pytest.raises(pyre.ExecutionError, match="division by zero"):
            program()


def test_flags_that_could_have_no_effect_are_refused():
    with pytest.raises(pyre.OptionError, match="needs native bindings"):
        pyre.Options(execution_model="async-external", native_bindings=False)
    with pytest.raises(pyre.OptionError, match="no thread"):
        pyre.Options(execution_model="inline-static", initialization_mode="async")
    with pytest.raises(pyre.OptionError, match="jitted"):
        pyre.jit(np.exp, execution_model="async-external")
    lowered = compiled(SCALARS, "async-external").ir("flow")
    assert pyre.compile(lowered)["add"](1).result(SECONDS) == 1
    pyre.compile(lowered, execution_model="async-external")
    with pytest.raises(pyre.OptionError, match="past the abi phase"):
        pyre.compile(lowered, execution_model="inline-dynamic")


def run_c(folder, text, *objects, compiler="gcc", runner=(), flags=("-std=c99",)):
    if not all(map(shutil.which, (compiler, *runner))):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{compiler} is needed, and {runner}")
    (folder / "main.c").write_text(f"#include <stdio.h>\n{text}")
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-Wl,--fatal-warnings", *flags]
    subprocess.run([compiler, *strict, "main.c", *objects, "-lm"], cwd=folder, check=True)
    return subprocess.check_output([*runner, folder / "a.out"], input=X.tobytes(), timeout=SECONDS)


NETWORK = """
#include "net.h"
int main(void) {
  static float x[37 * 32];
  float *y;
  int64_t rows;
  if (fread(x, sizeof x, 1, stdin) != 1 || !net_main(x, -1, &y, &rows)) return 1;
  for (int i = 0; i < 2; i++) {
    if (net_main(x, 37, &y, &rows)) return 2;
    fwrite(y, 32 * sizeof *y, rows, stdout);
    net_free(y);
    net_trim();
  }
  return 0;
}"""


@pytest.mark.parametrize("flags", [[], ["--iree-opt-const-eval=false"]])
def test_a_network_links_into_c_with_its_weights(flags, tmp_path):
    (tmp_path / "net.mlir").write_text(LAYERS)
    line = ["compile", str(tmp_path / "net.mlir"), "--iree-execution-model=inline-static", "--emit=obj", *flags]
    assert main([*line, "-o", str(tmp_path / "net.o")]) == 0
    for y in np.frombuffer(run_c(tmp_path, NETWORK, "net.o"), np.float32).reshape(2, 37, 32):
        close(y, layers(X))


def test_parameters_go_into_a_library_and_wait_for_async_initializers(tmp_path):
    pyre.save_parameters(tmp_path / "w.irpa", {"w": W})
    source = LAYERS.replace(
        f'arith.constant dense<"0x{W.tobytes().hex()}">', 'flow.tensor.constant #flow.parameter.named<"w">'
    )
    close(pyre.compile(source, parameters=[tmp_path / "w.irpa"], initialization_mode="async").fresh()(X), layers(X))
    with pytest.raises(pyre.CompileError, match="'w' is missing"):
        pyre.compile(source, execution_model="inline-static").save_library(tmp_path / "net.o")
    pyre.compile(source, parameters=[tmp_path / "w.irpa"], execution_model="inline-static").save_library(
        tmp_path / "net.o"
    )
    close(np.frombuffer(run_c(tmp_path, NETWORK, "net.o"), np.float32)[: X.size], layers(X).ravel())


@pytest.mark.slow
@pytest.mark.parametrize("machine", ["aarch64", "riscv64"])
def test_a_library_for_another_processor(machine, tmp_path):
    compiled(LAYERS, "inline-static", target_triple=f"{machine}-linux-gnu").save_library(tmp_path / "net.o")
    tools = {"compiler": f"{machine}-linux-gnu-gcc", "runner": [f"qemu-{machine}"], "flags": ["-static"]}
    close(np.frombuffer(run_c(tmp_path, NETWORK, "net.o", **tools), np.float32)[: X.size], layers(X).ravel())


@pytest.mark.parametrize("compiler, flags", [("gcc", ["-std=c99", "-pthread"]), ("g++", ["-pthread"])])
def test_two_libraries_keep_their_own_state_and_report_failures(compiler, flags, tmp_path):
    compiled(SCALARS, "inline-static").save_library(tmp_path / "a.o")
    compiled(SCALARS, "inline-static").save_library(tmp_path / "my-b.o")
    text = r"""
    #include <pthread.h>
    #include "a.h"
    #include "my-b.h"
    static void *count(void *unused) {
      int32_t total;
      for (int i = 0; i < 20000; i++) a_add(1, &total);
      return unused;
    }
    int main(void) {
      int32_t a, b, q = -1, r;
      float y;
      double e;
      pthread_t other;
      pthread_create(&other, 0, count, 0), count(0), pthread_join(other, 0);
      a_add(0, &a), my_b_add(5, &b), a_exp(0, &y, &e);
      const char *message = a_error(a_divmod(1, 0, &q, &r));
      printf("%d %d %d %g %.3f %s", a, b, q, y, e, message);
      return 0;
    }"""
    printed = run_c(tmp_path, text, "a.o", "my-b.o", compiler=compiler, flags=flags).decode()
    assert printed == "40000 5 -1 1 2.718 <string>:10:8: arith.divsi: integer division by zero"


def test_a_users_text_stays_text_in_the_header(tmp_path):
    source = r"""
    util.global private mutable @last : tensor<?xi8>
    func.func @free(%a: i1 {iree.abi.name = "*/ int ??/"}, %b: tensor<?xi8> {iree.abi.name = "*/ int ??!"})
        -> (tensor<?xi8>, tensor<0xf16>) {
      cf.assert %a, "\"); puts(\"no\");\n%s {} é ??/"
      %old = util.global.load @last : tensor<?xi8>
      util.global.store %b, @last : tensor<?xi8>
      %none = tensor.empty() : tensor<0xf16>
      return %old, %none : tensor<?xi8>, tensor<0xf16>
    }"""
    pyre.compile(source, execution_model="inline-static", opt_level="O0").save_library(tmp_path / "pyre.o")
    text = """
    #include "pyre.h"
    int main(void) {
      int8_t *old;
      int64_t n;
      pyre_free_(true, (const int8_t *)"kept", 5, &old, &n, 0), pyre_free(old);
      pyre_free_(true, (const int8_t *)"", 1, &old, &n, 0);
      printf("%s %s", (char *)old, pyre_error(pyre_free_(false, old, n, &old, &n, 0)));
      return 0;
    }"""
    assert run_c(tmp_path, text, "pyre.o").decode() == 'kept <string>:5:7: "); puts("no");\n%s {} é ??/'


def test_a_library_that_cannot_be_made_leaves_no_file(tmp_path):
    program = compiled(SCALARS, "inline-static")
    for name in "a.h", "3.o", "a", "no/a.o":
        with pytest.raises(pyre.PyreError, match=r"ends in \.o|cannot write"):
            program.save_library(tmp_path / name)
    with pytest.raises(pyre.OptionError, match="string or a Path"):
        program.save_library(None)
    with pytest.raises(pyre.OptionError, match="inline-static"):
        compiled(SCALARS, "host-only").save_library(tmp_path / "a.o")
    with pytest.raises(pyre.CompileError, match="no Python to provide the trace"):
        compiled(LAYERS, "inline-static", trace_dispatch_tensors=True).save_library(tmp_path / "a.o")
    assert not os.listdir(tmp_path)
