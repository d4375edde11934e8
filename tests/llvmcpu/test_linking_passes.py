"""Linking, ordinals, visibility, and the options of the conversion to LLVM."""

import math
import re

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.llvmcpu.link_executables import LinkExecutables
from pyre_nb.llvmcpu.precision import ExpandF16OpToF32
from pyre_nb.llvmcpu.serialize import assembly_of, serialize
from pyre_nb.runtime.loader import load


def executable(name, op, attributes=""):
    return f"""
    flow.executable private @{name} {{
      flow.executable.export public @step
      builtin.module {attributes} {{
        func.func private @inner(%a: f32) -> f32 {{
          %b = arith.{op} %a, %a : f32
          return %b : f32
        }}
        func.func @step(%x: memref<f32>, %y: memref<f32>) {{
          %a = memref.load %x[] : memref<f32>
          %b = func.call @inner(%a) : (f32) -> f32
          memref.store %b, %y[] : memref<f32>
          return
        }}
      }}
    }}"""


HOST = """
func.func @main(%x: memref<f32>) -> memref<f32> {
  %y = memref.alloc() : memref<f32>
  %z = memref.alloc() : memref<f32>
  stream.cmd.dispatch @double::@step(%x, %y) : (memref<f32>, memref<f32>)
  stream.cmd.dispatch @square::@step(%y, %z) : (memref<f32>, memref<f32>)
  return %z : memref<f32>
}"""
TWO = executable("double", "addf") + executable("square", "mulf") + HOST


@pytest.mark.parametrize("options", ["", "{target=llvm-cpu}"])
def test_linking_merges_renames_and_renumbers(filecheck, options):
    filecheck(
        pyre.opt(f"module @net {{ {TWO} }}", f"iree-llvmcpu-link-executables{options}"),
        """
        CHECK: flow.executable private @net_linked
        CHECK-NEXT: export public @step {{.*}}ordinal = 0
        CHECK-NEXT: export public @step_0 {{.*}}ordinal = 1
        CHECK: func.call @inner(
        CHECK: func.func private @inner_0
        CHECK: func.call @inner_0(
        CHECK-NOT: flow.executable
        CHECK: dispatch @net_linked::@step(
        CHECK: dispatch @net_linked::@step_0(
        """,
    )


def test_linking_keeps_results(same_results, native):
    module = same_results(TWO, LinkExecutables(), np.float32(3))
    assert native(str(module))["main"](np.float32(3)) == 36


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (TWO, "{target=vulkan-spirv}"),
        (executable("double", "addf"), ""),
        (executable("a", "addf") + executable("b", "mulf", "attributes {hal.executable.target = {threads = 3}}"), ""),
    ],
)
def test_what_cannot_be_linked_is_left_alone(source, options):
    assert str(pyre.opt(source, f"iree-llvmcpu-link-executables{options}")) == str(pyre.parse(source))


def test_a_compile_ends_with_one_executable_and_closed_ordinals():
    program = pyre.compile("""
    func.func @main(%x: tensor<3xf64>, %y: tensor<5xf64>) -> (tensor<3xf64>, tensor<5xf64>) {
      %w = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf64>
      %a = arith.addf %x, %w : tensor<3xf64>
      %b = math.sin %y : tensor<5xf64>
      return %a, %b : tensor<3xf64>, tensor<5xf64>
    }""")
    assert str(program.ir("executable-targets")).count("flow.executable private") == 2
    assert str(program.ir("hal")).count("flow.executable private") == 1
    assert '["sin", false]' in (text := str(program.ir("llvm"))) and ".key =" not in text
    assert "ordinal" in program.llvm_ir and "ordinal" not in program.assembly
    a, b = program(np.ones(3), np.ones(5))
    assert a.tolist() == [2, 3, 4] and b.tolist() == [math.sin(1)] * 5


def ordinal(name, tags):
    return f"llvm.mlir.global internal @{name}() {{{tags}}} : i32\n"


def test_constant_ordinals_are_positions_in_the_list(filecheck):
    wanted = "".join(ordinal(key, f'hal.executable.constant.key = "{key}"') for key in "ab") + ordinal("c", "")
    source = f'module attributes {{hal.executable.constant.keys = ["b", "unused", "a"]}} {{ {wanted} }}'
    module = pyre.opt(source, "iree-llvmcpu-assign-constant-ordinals")
    filecheck(module, "CHECK: constant @a(2 : i32)\nCHECK: constant @b(0 : i32)\nCHECK: internal @c()")
    assert ".key =" not in str(module)
    with pytest.raises(pyre.PyreError, match="'a' is not in"):
        pyre.opt(wanted, "iree-llvmcpu-assign-constant-ordinals")


def test_import_ordinals_are_sorted_and_shared(filecheck):
    key, weak = "hal.executable.import.key", "hal.executable.import.weak"
    tags = [f'{key} = "foo", {weak}', f'{key} = "bar", {weak}', f'{key} = "foo"']
    filecheck(
        pyre.opt("".join(map(ordinal, "abc", tags)), "iree-llvmcpu-assign-import-ordinals"),
        """
        CHECK: hal.executable.imports = {{.}}["bar", true], ["foo", false]]
        CHECK: constant @a(1 : i32)
        CHECK: constant @b(0 : i32)
        CHECK: constant @c(1 : i32)
        CHECK-NOT: import
        """,
    )


TABLE_USER = """
memref.global "private" constant @a : memref<f64> = dense<3.0>
memref.global "private" constant @b : memref<f64> = dense<5.0>
func.func @main(%x: f64) -> f64 {
  %a = memref.get_global @a : memref<f64>
  %b = memref.get_global @b : memref<f64>
  %u = memref.load %a[] : memref<f64>
  %v = memref.load %b[] : memref<f64>
  %t = math.tanh %x : f64
  %p = arith.mulf %t, %u : f64
  %y = arith.subf %p, %v : f64
  return %y : f64
}"""


def test_the_loader_follows_the_ordinals():
    def run(text):
        return load(serialize(pyre.parse(text))).functions["main"](0.5)

    def swapped(text):
        return text.replace('"constant.0", "constant.1"', '"constant.1", "constant.0"')

    opened = str(pyre.opt(TABLE_USER, "iree-convert-to-llvm"))
    closed = str(pyre.opt(opened, "iree-llvmcpu-assign-constant-ordinals,iree-llvmcpu-assign-import-ordinals"))
    assert run(closed) == run(swapped(opened)) == math.tanh(0.5) * 3 - 5
    assert run(swapped(closed)) == math.tanh(0.5) * 5 - 3
    assert run(
        closed.replace('["tanh", false]', '["tanh", true], ["no_such_function", true]').replace(
            "@imports.count(2", "@imports.count(3"
        )
    ) == run(closed)
    with pytest.raises(pyre.PyreError, match="no_such_function"):
        run(closed.replace('["tanh", false]', '["no_such_function", false]'))


def test_visibility_follows_linkage(filecheck):
    source = """
    llvm.mlir.global private @g(1 : i32) : i32
    llvm.mlir.global external @h(1 : i32) {sym_visibility = "private"} : i32
    llvm.func internal @inside() { llvm.return }
    llvm.func @outside() attributes {sym_visibility = "private"} { llvm.return }"""
    module = pyre.opt(source, "iree-llvmcpu-synchronize-symbol-visibility")
    filecheck(module, 'CHECK: @g{{.*}}sym_visibility = "private"\nCHECK: @inside{{.*}}sym_visibility = "private"')
    assert str(module).count("sym_visibility") == 2


FMA = """
func.func @main(%x: f32, %y: f32, %z: f32) -> f32 {
  %a = vector.broadcast %x : f32 to vector<4xf32>
  %b = vector.broadcast %y : f32 to vector<4xf32>
  %c = vector.broadcast %z : f32 to vector<4xf32>
  %d = vector.fma %a, %b, %c : vector<4xf32>
  %r = vector.reduction <add>, %d : vector<4xf32> into f32
  return %r : f32
}"""


def converted(cpu, after=""):
    return pyre.opt(
        FMA, f"iree-hal-assign-target-devices{{triple=x86_64-linux-gnu cpu={cpu}}},iree-convert-to-llvm{after}"
    )


def test_unfusing_rounds_twice(filecheck):
    x = np.float32(1 + 2**-12)
    module = pyre.opt(FMA, "iree-convert-to-llvm,iree-llvmcpu-unfuse-fma-pass")
    filecheck(module, "CHECK-NOT: intr.fma\nCHECK: %[[P:.*]] = llvm.fmul\nCHECK-NEXT: llvm.fadd %[[P]],")
    assert load(serialize(module)).functions["main"](x, x, np.float32(-1)) == 4 * (x * x - np.float32(1))


def test_only_a_target_without_the_instruction_is_unfused():
    assert "intr.fma" in str(converted("haswell")) and "intr.fma" not in str(converted("nehalem"))
    assert "vfmadd" not in assembly_of(converted("haswell", ",iree-llvmcpu-unfuse-fma-pass"))


@pytest.mark.parametrize(
    ("options", "checks"),
    [
        ("", 'CHECK: llvm.data_layout = "e-\nCHECK-NOT: reassoc'),
        ("reassociateFpReductions", "CHECK: reduce.fadd{{.*}}reassoc"),
        ("target-triple=aarch64-linux-gnu", 'CHECK: llvm.target_triple = "aarch64-linux-gnu"'),
        ("target-data-layout=e-p:64:64-i64:64", 'CHECK: llvm.data_layout = "e-p:64:64-i64:64"'),
    ],
)
def test_options_of_the_conversion(filecheck, options, checks):
    module = pyre.opt(FMA, f"iree-convert-to-llvm{{{options}}}")
    filecheck(module, checks)
    if "triple" in options:
        assert re.search(r"fmla|fmadd\s+s", assembly_of(module))
    else:
        assert load(serialize(module)).functions["main"](2.0, 3.0, 1.0) == 28


@pytest.mark.parametrize("options", ["target-data-layout=e-p:32:32", "target-data-layout=E", "target-triple=pdp11"])
def test_a_machine_that_we_cannot_serve_is_refused(options):
    with pytest.raises(pyre.PyreError, match=r"not supported|cannot compile"):
        pyre.opt(FMA, f"iree-convert-to-llvm{{{options}}}")


@pytest.mark.parametrize("type", ["f16", "vector<5xf16>", "vector<1x5xf16>"])
@pytest.mark.parametrize("op", ["arith.maximumf", "math.powf"])
def test_f16_expansion_keeps_shape_and_result(filecheck, same_results, op, type):
    source = f"func.func @f(%x: {type}, %y: {type}) -> {type} {{ %r = {op} %x, %y : {type} return %r : {type} }}"
    shape = [int(size) for size in re.findall(r"(\d+)x", type)]
    x, y = (np.resize(np.float16(each), shape) for each in ([1.5, np.nan, -2, 300, 0], [3, 1, 3, 2, -1]))
    wide = type.replace("f16", "f32")
    filecheck(
        same_results(source, ExpandF16OpToF32(), x, y, rtol=0, atol=0),
        f"CHECK: arith.extf\nCHECK: arith.extf\nCHECK: {op} {{{{.*}}}} : {wide}\nCHECK: arith.truncf",
    )
    for other in (source.replace("f16", "bf16"), source.replace(op, "arith.minimumf")):
        assert "extf" not in str(pyre.opt(other, ExpandF16OpToF32()))
