"""Binding optimization and the statistics dump."""

import csv
import json
import os

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.flow.fuse_bindings import FuseDispatchBindings
from pyre_nb.flow.regions import host_ops


def products(rows):
    """Three products. The last reads the results of the other two, which are both in the arena."""
    x, w = f"tensor<{rows}x16xf32>", "tensor<16x16xf32>"
    return f"""
    func.func @main(%x: {x}, %w: {w}) -> {w} {{
      %a = linalg.matmul ins(%x, %w : {x}, {w}) outs(%x : {x}) -> {x}
      %b = linalg.matmul ins(%a, %w : {x}, {w}) outs(%a : {x}) -> {x}
      %y = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (k, n)>,
          affine_map<(m, n, k) -> (m, n)>] ins(%a, %b : {x}, {x}) outs(%w : {w}) -> {w}
      return %y : {w}
    }}"""


def buffers(program):
    return [
        sum(value.type.name == "memref" for value in op.operands)
        for op in host_ops(program.ir("stream"), "stream.cmd.dispatch")
    ]


@pytest.mark.parametrize("rows", ["7", "?"])
def test_inputs_in_the_arena_become_one_binding(rows, same_results):
    x, w = (np.random.default_rng(0).random(shape, np.float32) for shape in ((7, 16), (16, 16)))
    fused, apart = (pyre.compile(products(rows), f"--iree-scheduling-optimize-bindings={on}") for on in (True, False))
    assert buffers(fused)[:-1] == buffers(apart)[:-1] and buffers(fused)[-1] == buffers(apart)[-1] - 1
    a = x + x @ w
    np.testing.assert_allclose(fused(x, w), w + a.T @ (a + a @ w), rtol=1e-5)
    assert [row.flops for row in fused.profile(x, w)] == [row.flops for row in apart.profile(x, w)]
    same_results(apart.ir("stream"), FuseDispatchBindings(), x, w)


SITES = """
flow.executable private @e {
  flow.executable.export public @sub
  builtin.module {
    func.func @sub(%a: memref<2xi32>, %b: memref<2xi32>, %out: memref<2xi32>) {
      %x = bufferization.to_tensor %a restrict : memref<2xi32> to tensor<2xi32>
      %y = bufferization.to_tensor %b restrict : memref<2xi32> to tensor<2xi32>
      %z = arith.subi %x, %y : tensor<2xi32>
      bufferization.materialize_in_destination %z in writable %out : (tensor<2xi32>, memref<2xi32>) -> ()
      return
    }
  }
}
func.func @main(%u: memref<?xi32>, %v: memref<2xi32>, %offset: index) -> (memref<2xi32>, memref<2xi32>) {
  %c4 = arith.constant 4 : index
  %rest = stream.buffer.view %u[%c4] : memref<?xi32> -> memref<4xi32>
  %p = stream.buffer.view %rest[%offset] : memref<4xi32> -> memref<2xi32>
  %q = stream.buffer.view %u[%c4] : memref<?xi32> -> memref<2xi32>
  %y = memref.alloc() : memref<2xi32>
  %z = memref.alloc() : memref<2xi32>
  stream.cmd.dispatch @e::@sub(%p, %q, %y) : (memref<2xi32>, memref<2xi32>, memref<2xi32>)
  stream.cmd.dispatch @e::@sub(%v, %v, %z) : (memref<2xi32>, memref<2xi32>, memref<2xi32>)
  return %y, %z : memref<2xi32>, memref<2xi32>
}"""


def test_bindings_fuse_only_if_they_can_at_every_site(same_results, filecheck):
    module = same_results(SITES, FuseDispatchBindings(), np.int32([0, 1, 4, 9, 16]), np.int32([5, 6]), 8)
    filecheck(
        module, "CHECK: func.func @sub(%out: memref<2xi32>, %{{.*}}: memref<?xi8>, %{{.*}}: index, %{{.*}}: index)"
    )
    apart = SITES.replace("(%v, %v, %z)", "(%v, %q, %z)")
    assert str(FuseDispatchBindings()(pyre.parse(apart))) == str(pyre.parse(apart))


COUNTED = """
util.global private mutable @state = dense<0.0> : tensor<4xf32>
func.func @NAME(%x: tensor<4xf32>, %s: f32) -> (tensor<4xf32>, tensor<8xf32>, f32) {
  %c0 = arith.constant 0 : index
  %k = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %y = arith.mulf %x, %k : tensor<4xf32>
  %all = flow.tensor.splat %s : tensor<8xf32>
  %both = flow.tensor.update %y, %all[%c0] : tensor<4xf32> -> %all as tensor<8xf32>
  %first = tensor.extract %both[%c0] : tensor<8xf32>
  %old = util.global.load @state : tensor<4xf32>
  util.global.store %x, @state : tensor<4xf32>
  return %old, %both, %first : tensor<4xf32>, tensor<8xf32>, f32
}"""


def dump(format, file="", name="main"):
    flags = [f"--iree-scheduling-dump-statistics-format={format}", f"--iree-scheduling-dump-statistics-file={file}"]
    return pyre.compile(COUNTED.replace("NAME", name), flags)


def test_json_counts_to_a_file(tmp_path, capsys):
    program = dump("json", tmp_path / "s.json")
    assert json.loads((tmp_path / "s.json").read_text()) == {
        "stream-aggregate": {
            "global": {"constant-count": 1, "constant-size": 16, "variable-count": 1, "variable-size": 16},
            "synchronization": {"await-count": 1},
            "execution": {
                **{"submission-count": 1, "transient-memory-size": 0, "fill-count": 0},
                **{"copy-count": 2, "dispatch-count": 1, "call-count": 0},
            },
            "executable": {"executable-count": 1},
        }
    }
    (tmp_path / "s.json").unlink()
    assert program.llvm_ir == pyre.compile(COUNTED.replace("NAME", "main")).llvm_ir
    assert not os.listdir(tmp_path) and capsys.readouterr() == ("", "")


def test_pretty_goes_to_standard_error_and_verbose_adds_the_ir(capsys):
    dump("pretty", name=r'"a\nb"')
    out, pretty = capsys.readouterr()
    dump("verbose", "-", name=r'"a\nb"')
    verbose, error = capsys.readouterr()
    assert out == error == "" and "Dispatches: 1\n" in pretty and "3 buffers, 1 scalars" in pretty
    assert "linalg.generic" in verbose and "linalg" not in pretty and set(pretty.split("\n")) < set(verbose.split("\n"))
    assert all(line.startswith("//") for line in verbose.splitlines())


def test_csv_keeps_a_name_as_text(capsys):
    name = r'"=1+1,\"x\"\n;"'
    pyre.opt(
        SITES.replace("@sub", f"@{name}")
        .replace("  stream.cmd.dispatch", "  stream.cmd.execute { stream.cmd.dispatch")
        .replace(
            "memref<2xi32>, memref<2xi32>, memref<2xi32>)", "memref<2xi32>, memref<2xi32>, memref<2xi32>) flow.return }"
        ),
        "iree-stream-dump-statistics{output-format=csv output-file=-}",
    )
    rows = list(csv.reader(capsys.readouterr().out.splitlines(keepends=True)))
    assert rows[-1] == ["0", "dispatch", '\'=1+1,"x"\n;', "", "", "", "0", "3"]
    dump("csv", "-")
    _, header, totals, _, _, _, *commands = csv.reader(capsys.readouterr().out.splitlines())
    assert dict(zip(header, totals, strict=True))["Constant Size"] == "16" and len(header) == 12
    assert [row[1] for row in commands] == ["dispatch"]


def test_fills_copies_and_transients_have_their_sizes(capsys):
    source = """
    module attributes {pyre.phase = "flow"} {
      func.func @main(%x: tensor<8xf32>, %s: f32, %i: index) -> tensor<8xf32> {
        %part = flow.tensor.splat %s : tensor<3xf32>
        %y = flow.tensor.update %part, %x[%i] : tensor<3xf32> -> %x as tensor<8xf32>
        return %y : tensor<8xf32>
      }
    }"""
    pyre.compile(source, statistics_format="csv", statistics_file="-")
    _, header, totals, _, _, _, *commands = csv.reader(capsys.readouterr().out.splitlines())
    assert [totals[header.index(name)] for name in ("Transient Size", "Fills", "Copies")] == ["64", "1", "2"]
    assert [(row[1], row[3]) for row in commands] == [("fill", "12"), ("copy", "32"), ("copy", "12")]


def test_a_dump_is_never_lost_to_the_cache_or_ignored(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PYRE_CACHE", "1")
    monkeypatch.setenv("PYRE_CACHE_DIR", str(tmp_path))
    for _ in range(2):
        pyre.compile(COUNTED, statistics_format="pretty")
        assert "Dispatches: 1" in capsys.readouterr().err
    with pytest.warns(pyre.PyreWarning, match="nothing is written"):
        dump("none", tmp_path / "s.txt")
    with pytest.raises(pyre.PyreError, match="cannot write"):
        dump("csv", tmp_path / "no" / "s.csv")
    assert not os.listdir(tmp_path)
