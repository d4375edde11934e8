"""Runs the output of both back ends on this computer, with models of AMD's intrinsics in place of the real ones.

The C++ is compiled by g++ against `intrinsics.h`. In the LLVM IR, each intrinsic is defined as a call of `Core` below.
"""

import ctypes
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding
from ml_dtypes import bfloat16
from xdsl.dialects.builtin import IntegerType, MemRefType, VectorType

from pyre_nb.interpreter.rounding import divided, narrowed, through_bfp16, to_bf16
from pyre_nb.interpreter.values import dtype_in
from pyre_nb.ir.build import element_type
from pyre_nb.ir.dialects.aievec import SHUFFLE_MODES, shuffle_mode
from pyre_nb.ir.dialects.aievec_cores import ROUNDINGS, SATURATIONS, bits, lanes
from pyre_nb.ir.dialects.xllvm import signature_of
from pyre_nb.ir.parser import parse


def main_of(module):
    return next(op for op in module.ops if op.name == "func.func" and op.sym_name.data == "main")


def with_entry(module):
    """`module`, and a function `entry` that calls `main` with every argument and result in a buffer."""
    inputs, outputs = (
        list(types) for types in (main_of(module).function_type.inputs, main_of(module).function_type.outputs)
    )
    lines, buffers, names = ["%c0 = arith.constant 0 : index"], [], []
    for i, type in enumerate(inputs + outputs):
        flat, shaped = f"{lanes(type)}x{element_type(type)}", isinstance(type, VectorType)
        buffers.append(f"%m{i}: {type if isinstance(type, MemRefType) else f'memref<{flat}>'}")
        place = f"%m{i}[%c0] : memref<{flat}>" + f", vector<{flat}>" * shaped
        if i == len(inputs):
            results = ", ".join(f"%x{i + j}" for j in range(len(outputs)))
            lines.append(f"{results} = CALL")
        if i >= len(inputs):
            lines += [f"%f{i} = vector.shape_cast %x{i} : {type} to vector<{flat}>"] * shaped
            lines.append(f"vector.store %f{i}, {place}" if shaped else f"memref.store %x{i}, {place}")
        elif isinstance(type, MemRefType):
            names.append(f"%m{i}")
        else:
            lines.append(f"%f{i} = vector.load {place}" if shaped else f"%x{i} = memref.load {place}")
            lines += [f"%x{i} = vector.shape_cast %f{i} : vector<{flat}> to {type}"] * shaped
            names.append(f"%x{i}")
    body = "\n".join(lines + ["CALL"] * (not outputs)).replace(
        "CALL", f"func.call @main({', '.join(names)}) : {main_of(module).function_type}"
    )
    return parse(f"{str(module).rstrip()[:-1]} func.func @entry({', '.join(buffers)}) {{ {body} \n return }} }}")


def call_entry(address, module, arguments):
    """The buffers of `entry` that follow `arguments`, after a call. The `arguments` are not changed."""
    type = main_of(module).function_type
    rest = [*type.inputs, *type.outputs][len(arguments) :]
    arrays = [np.array(x, order="C") for x in arguments] + [
        np.zeros(getattr(t, "get_shape", tuple)(), dtype_in(t)) for t in rest
    ]
    pointers = [ctypes.c_void_p(x.ctypes.data) for x in arrays]
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arrays))(address)(*pointers)
    return arrays[len(arguments) :]


def compile_cpp(texts, folder):
    """The address of `entry` in each of the C++ `texts`."""
    if not shutil.which("g++"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("checking the C++ needs g++")
    source = '#include "intrinsics.h"\n'
    for i, text in enumerate(texts):
        source += f'namespace case{i} {{\n{text}}}\nextern "C" void *entry{i}() {{ return (void *)case{i}::entry; }}\n'
    for name, text in {"cases.cpp": source, "vec_math.h": "", "lut_based_ops.h": ""}.items():
        (folder / name).write_text(text)
    flags = ["-std=c++17", "-shared", "-fPIC", "-fno-strict-aliasing", "-ffp-contract=off", "-fmax-errors=5"]
    done = subprocess.run(
        ["g++", *flags, f"-I{Path(__file__).parent}", f"-I{folder}", "cases.cpp", "-o", "cases.so"],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[:6000]
    library = ctypes.CDLL(str(folder / "cases.so"))
    return [ctypes.CFUNCTYPE(ctypes.c_void_p)((f"entry{i}", library))() for i in range(len(texts))]


def typed(x, width, signed=True):
    """The bytes `x` as exact integers of `width` bits."""
    if width == 4:
        return ((np.stack([x & 15, x >> 4], 1).ravel().astype(int) ^ 8 * signed) - 8 * signed).astype(object)
    return x.view(f"{'i' if signed else 'u'}{width // 8}").astype(object)


def wrapped(x, width):
    return (x % (1 << width)).astype(f"u{width // 8}")


def floats(x, dtype=bfloat16):
    return x.view(dtype).astype(np.float32)


# By the low byte of the configuration word: the factors' bits, then M, K and N or the depth of a lane-wise product.
MULTIPLIES = {
    "aie2": {0: (8, 4, 4, 16, 8), 8: (8, 8, 4, 8, 8), 16: (16, 8, 4, 4, 8), 24: (16, 16, 4, 2, 8), 2: (32, 16, 4, 2, 4)}
    | {18: (16, 8, 2, 8, 8), 50: (16, 8, 4, 8, 4), 26: (16, 16, 2, 4, 8), 58: (16, 16, 4, 4, 4)}
    | {40: (8, 8, 2), 56: (16, 16, 1), 90: (16, 16, 2)},
    "aie2p": {8: (8, 8, 8, 8, 8), 24: (16, 16, 8, 2, 8)},
}


class Core:
    """The intrinsics, on bytes. An `i32` operand arrives as a number."""

    def __init__(self):
        self.rounding, self.saturation = "floor", "none"

    def multiply(self, core, x, y, sums, conf):
        left, right, *shape = MULTIPLIES[core][conf & 255]
        x, y, width = typed(x, left, bool(conf & 512)), typed(y, right, bool(conf & 256)), 64 if conf & 2 else 32
        if len(shape) == 3:
            m, k, n = shape
            product = (x[: m * k].reshape(m, k) @ y[: k * n].reshape(k, n)).ravel()
        else:
            product = (x * y).reshape(shape[0], -1).sum(0)
        start = typed(sums[0], width) << 16 * bool(conf & 1024) if sums else 0
        return wrapped(start - product if conf & 2048 else start + product, width)

    def multiply_floats(self, name, x, y, sums, conf, size):
        x, y, count = floats(x), floats(y), size // 4
        terms = (x * y).reshape(-1, count)[: 2 if name.startswith("bf.") else 1]
        if conf & 255 == 28:
            terms = (x.reshape(4, 8).T[:, :, None] * y.reshape(8, 1, 4)).reshape(8, 16)
        total = sums[0].view(np.float32) if sums else np.zeros(count, np.float32)
        for term in terms:
            total = total - term if "msc" in name or conf & 2048 else total + term
        return total

    def run(self, core, name, size, *xs):
        numbers = [int(n) for n in re.findall(r"\d+", name)]
        if name == "set.ctrl.reg":
            field = {"aie2": {6: "rounding", 9: "saturation"}, "aie2p": {1: "rounding", 0: "saturation"}}[core][xs[0]]
            setattr(
                self, field, {n: mode for mode, n in (ROUNDINGS if field == "rounding" else SATURATIONS).items()}[xs[1]]
            )
            return np.zeros(0)
        if name.endswith(".ups"):
            width, count, total = numbers
            return wrapped(typed(xs[0], total // count, bool(xs[2])) << xs[1], width)
        if name.endswith(".srs"):
            total, count, width = numbers
            type = IntegerType(total // count)
            return narrowed(divided(typed(xs[0], width), 1 << xs[1], self.rounding), type, self.saturation, bool(xs[2]))
        if name.endswith("bfp16ebs8"):
            rows = through_bfp16(xs[0].view(np.float32).reshape(8, 8), self.rounding)
            exponents = np.frexp(np.abs(xs[0].view(np.float32).reshape(8, 8)).max(1))[1] - 7
            return np.concatenate([np.ldexp(rows, -exponents[:, None]).ravel(), exponents]).astype(np.int8)
        if name.startswith("BFP"):
            x, y = (
                np.ldexp(m.view(np.int8).reshape(8, 8).astype(np.float32), e.view(np.int8)[:, None])
                for m, e in (xs[:2], xs[2:4])
            )
            return sum((np.outer(x[:, k], y[:, k]).ravel() for k in range(8)), xs[4].view(np.float32))
        if "accfloat" in name and ".to." in name:
            return floats(xs[0]) if name.endswith("float") else to_bf16(xs[0].view(np.float32), self.rounding)
        if "accfloat" in name:
            return (np.add if "add" in name else np.subtract)(xs[0].view(np.float32), xs[1].view(np.float32))
        if name.endswith(".conf"):
            x, y, *sums, conf = xs
            return (
                self.multiply_floats(name, x, y, sums, conf, size)
                if "bf." in name
                else self.multiply(core, x, y, sums, conf)
            )
        return self.move(name, size, numbers, *xs)

    def move(self, name, size, numbers, *xs):
        match re.match(r"[a-z]+", name)[0]:
            case "vmax" | "vmin" as which:
                x, y = (floats(x) if "bf" in name else typed(x, numbers[0], bool(xs[2])) for x in xs[:2])
                holds = np.asarray(x < y if which == "vmax" else x >= y, bool)
                mask = np.packbits(np.pad(holds, (0, max(0, 32 - holds.size))), bitorder="little")
                return np.concatenate([np.where(holds.repeat(64 // holds.size), xs[1], xs[0]), mask])
            case "vsel":
                return np.where([xs[2] >> i * 8 // numbers[0] & 1 for i in range(64)], xs[1], xs[0])
            case "vshift":
                return np.concatenate(xs[:2])[xs[3] :][:64]
            case "vshuffle":
                width, rows, columns, ending = shuffle_mode(SHUFFLE_MODES[xs[2]])
                moved = np.concatenate(xs[:2]).reshape(-1, rows, columns, width // 8).swapaxes(1, 2)
                return moved.reshape(2, 64)[int(ending == "hi")]
            case "vbroadcast":
                return np.resize(xs[0] if "bf" in name else np.int32([xs[0]]).view(np.uint8)[: numbers[0] // 8], 64)
            case "vextract":
                return wrapped(typed(xs[0], numbers[0], bool(xs[2]))[xs[1] :][:1], 32)
            case "ext":
                return xs[0].reshape(-1, size)[xs[1]]
            case "concat":
                return np.concatenate(xs)
            case "set" | "v":
                return np.concatenate([*xs[:1], np.full(64, 0x5B, np.uint8)])[:64]
            case "inv":
                return 1 / xs[0].view(np.float32)
        return getattr(np, name)(xs[0].view(np.float32)).astype(bfloat16)


# x86 has no instruction that rounds to bfloat, and calls this.
_TRUNCATE = """
define bfloat @__truncsfbf2(float %x) {
  %all = bitcast float %x to i32
  %upper = lshr i32 %all, 16
  %odd = and i32 %upper, 1
  %half = add i32 %odd, 32767
  %sum = add i32 %all, %half
  %kept = lshr i32 %sum, 16
  %bits = trunc i32 %kept to i16
  %r = bitcast i16 %bits to bfloat
  ret bfloat %r
}
declare void @model(i32, ptr)
"""


def run_llvm(text, module, arguments):
    """Verify the LLVM IR `text` as it is, and then call its `entry`."""
    binding.parse_assembly(text).verify()
    names, core, faults = [], Core(), []

    def definition(match):
        result, name, types = match[1], match[2], match[3].split(", ") if match[3] else []
        names.append(name)
        lines = [f"define {result} @model.{name}({', '.join(f'{t} %a{i}' for i, t in enumerate(types))}) {{"]
        lines.append("%room = alloca [8 x [256 x i8]], align 256")
        for i, type in enumerate(types):
            lines += [f"%p{i} = getelementptr i8, ptr %room, i32 {256 * i}", f"store {type} %a{i}, ptr %p{i}"]
        lines.append(f"call void @model(i32 {len(names) - 1}, ptr %room)")
        lines += ["ret void"] if result == "void" else [f"%r = load {result}, ptr %room", f"ret {result} %r"]
        return "\n".join([*lines, "}"])

    @ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(ctypes.c_uint8))
    def model(number, pointer):
        try:
            room, (operands, results) = (
                np.ctypeslib.as_array(pointer, (8, 256)),
                signature_of(f"xllvm.intr.{names[number]}"),
            )
            xs = [
                int(row.view(np.int32)[0]) if str(t) == "i32" else row[: bits(t) // 8].copy()
                for row, t in zip(room, operands, strict=False)
            ]
            with np.errstate(all="ignore"):
                made = core.run(*names[number].split(".", 1), sum(bits(t) // 8 for t in results), *xs)
            room[0, : made.nbytes] = np.ascontiguousarray(made).ravel().view(np.uint8)
        except Exception as fault:  # ctypes would only print it
            faults.append(fault)

    text = re.sub(r"declare (.*) @llvm\.(aie2.*)\((.*)\)", definition, text).replace("@llvm.aie2", "@model.aie2")
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.add_symbol("model", ctypes.cast(model, ctypes.c_void_p).value)
    machine = binding.Target.from_default_triple().create_target_machine(opt=0, jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(text.partition("\n")[2] + _TRUNCATE), machine)
    engine.finalize_object()
    results = call_entry(engine.get_function_address("entry"), module, arguments)
    if faults:
        raise faults[0]
    return results
