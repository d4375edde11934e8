"""The C++ and the LLVM IR are accepted by g++ and by LLVM, and compute what the simulator does."""

import re
import warnings

import numpy as np
import pytest
from aie_models import call_entry, compile_cpp, main_of, run_llvm, with_entry
from llvmlite import binding
from xdsl.dialects.builtin import StringAttr

import pyre_nb as pyre
from pyre_nb.aievec.cpp_scalars import FORMULAS
from pyre_nb.aievec.samples import filter_block, random_value, sample
from pyre_nb.cli.main import main
from pyre_nb.interpreter.program import results_of
from pyre_nb.ir.dialects.aievec import PREDICATES
from pyre_nb.ir.dialects.aievec_cores import CORES, ROUNDINGS, SATURATIONS, i4

FULL = ["<64xi8>", "<32xi16>", "<16xi32>", "<32xbf16>", "<16xf32>"]
UPD = "{index = 0 : i8, offset = 0 : i32}"


def one(op, operands, result, suffix, before="", **modes):
    """A function of one op. Its first operands are the arguments."""
    module = sample(
        ", ".join(f"%{'xyz'[i]}: {t}" for i, t in enumerate(operands)), result, f"{before}\n%r = {op} : {suffix}"
    )
    main_of(module).attributes |= {f"aievec.{key}": StringAttr(mode) for key, mode in modes.items()}
    return module


def instructions(core):
    """A program for each form of each instruction of a later core."""
    for x, r in [
        ("<32xi8>", "<32xi32>"),
        ("<32xi16>", "<32xi32>"),
        ("<16xi32>", "<16xi64>"),
        ("<16xbf16>", "<16xf32>"),
        ("<16xf32>", "<16xf32>"),
    ] + [("<32xbf16>", "<32xf32>")] * (core == "aie2p"):
        yield one("aievec.mul_elem %x, %y", [x, x], r, f"{x}, {x}, {r}")
        for flag in ("", "{fmsub = true}"):
            yield one(f"aievec.mac_elem %x, %y, %z {flag}", [x, x, r], r, f"{x}, {x}, {r}")
    for shape in CORES[core].matmuls:
        x, y, z = map(str, shape.types)
        for lhs in dict.fromkeys([x, x.replace("xi", "xui")] if shape.rhs != i4 else []):
            yield one(f"{CORES[core].matmul_op} %x, %y, %z", [lhs, y, z], z, f"{lhs}, {y} into {z}")
    for x, r, window in [
        ("<32xi16>", "<16xi64>", "M = 16 : i32, N = 4 : i32"),
        ("<64xi8>", "<32xi32>", "M = 32 : i32, N = 8 : i32"),
    ]:
        yield one(f"aievec.mul_conv %x, %y {{{window}}}", [x, x], r, f"{x}, {x}, {r}")
        yield one(f"aievec.fma_conv %x, %y, %z {{{window}, fmsub = true}}", [x, x, r], r, f"{x}, {x}, {r}")
    pairs = [
        ("<32xi8>", "<32xi32>"),
        ("<16xi16>", "<16xi32>"),
        ("<16xi16>", "<16xi64>"),
        ("<8xi32>", "<8xi64>"),
        ("<16xi8>", "<16xi64>"),
        ("<16xbf16>", "<16xf32>"),
    ]
    for narrow, wide in pairs:
        yield one("aievec.ups %x {shift = 3 : i8}", [narrow], wide, f"{narrow}, {wide}")
    for i, rounding in enumerate([*ROUNDINGS, *ROUNDINGS]):
        (narrow, wide), saturation = pairs[i % 6], list(SATURATIONS)[i // 2 % 3]
        shift = f"%n = arith.constant {int(wide[-3:-1]) - int(narrow[:-1].split('x')[1].lstrip('ibf')) - 1} : i32"
        op = f"aievec.srs %x, %n {{sign = {int(i % 4 > 0)} : i32}}"
        yield one(op, [wide], narrow, f"{wide}, i32, {narrow}", shift, rounding=rounding, saturation=saturation)
    yield one("aievec.pack %x", ["<32xi16>"], "<32xi8>", "<32xi16>, <32xi8>", saturation="saturate")
    yield one("aievec.unpack %x", ["<32xi8>"], "<32xi16>", "<32xi8>, <32xi16>")
    for i, t in enumerate(FULL):
        count, lane = t[1:-1].split("x")
        half, mask = f"<{int(count) // 2}x{lane}>", "ui64" if count == "64" else "ui32"
        for name in ["min", "max"] + ["add_elem", "sub_elem"] * (lane != "bf16"):
            yield one(f"aievec.{name} %x, %y", [t, t], t, t)
        for name in ["bneg"] * ("f" not in lane) + ["neg"] * (lane != "bf16"):
            yield one(f"aievec.{name} %x", [t], t, t)
        yield one(
            f"aievec.{['band', 'bor', 'bxor'][i % 3]} %x, %y",
            [FULL[i % 3]] * 2,
            FULL[i % 3],
            ", ".join([FULL[i % 3]] * 3),
        )
        for predicate in PREDICATES[i % 2 :: 2]:
            yield one(f'aievec.cmp %x, %y {{pred = "{predicate}"}}', [t, t], mask, f"{t}, {t}, {mask}")
        yield one("aievec.sel %x, %y, %z", [t, t, mask], t, f"{t}, {t}, {mask}, {t}")
        yield one("aievec.ext %x {index = 1 : i8}", [t], half, f"{t}, {half}")
        yield one("aievec.concat %x, %y", [half, half], t, f"{half}, {t}")
        yield one("aievec.broadcast %x {idx = 5 : i8}", [t], t, f"{t}, {t}")
        yield one("aievec.ext_elem %x, %n", [t], lane, f"{t}, i32, {lane}", "%n = arith.constant 7 : i32")
        for v in (t, half):
            yield one("aievec.broadcast_scalar %x", [lane], v, f"{lane}, {v}")
            yield one(
                "aievec.shift %x, %y, %n {isAcc = false}",
                [v, v],
                v,
                f"{v}, {v}, i32, {v}",
                "%n = arith.constant 12 : i32",
            )
    yield one("aievec.shuffle %x [t16_8x4]", ["<32xi16>"], "<32xi16>", "<32xi16>")
    yield one("aievec.shuffle %x, %y [t32_16x2_hi]", ["<16xi32>"] * 2, "<16xi32>", "<16xi32>")
    halves = f"%i = arith.constant 16 : index\n%low = aievec.upd %x[%i] {UPD} : memref<64xi16>, <32xi16>"
    yield one(
        "aievec.upd %x[%i], %low {index = 1 : i8, offset = 512 : i32}",
        ["memref<64xi16>"],
        "<32xi16>",
        "memref<64xi16>, <32xi16>",
        halves,
    )


def lowered(core, backend):
    """Vector programs after the pipeline."""
    first = core == "aie"
    programs = [filter_block(3), filter_block(6), filter_block(3, 8 if first else 16, "i32")]
    programs.append(filter_block(2) if first else filter_block(9, 32, "i8"))
    for t in ["<16xi16>", "<16xi32>", "<4xf32>", "<8xf32>", "<16xf32>"] if first else FULL:
        kind = "f" if "f" in t else "i"
        programs += [one(f"arith.{name}{kind} %x, %y", [t, t], t, t) for name in ("add", "sub", "mul")]
        programs.append(one(f"arith.add{kind} %p, %z", [t] * 3, t, t, f"%p = arith.mul{kind} %x, %y : {t}"))
        lane = t[1:-1].split("x")[1]
        programs.append(one(f"arith.sub{kind} %x, %s", [t, lane], t, t, f"%s = vector.broadcast %y : {lane} to {t}"))
        if not first:
            programs.append(one("vector.reduction <add>, %x", [t], lane, f"{t} into {lane}"))
            compare = f"%c = arith.cmp{kind} {'olt' if kind == 'f' else 'ult'}, %x, %y : {t}"
            programs.append(one("arith.select %c, %y, %z", [t] * 3, t, f"{t.split('x')[0]}xi1>, {t}", compare))
    for low, high in [(-128, 127), (0, 255)]:
        constants = "".join(
            f"%{name} = arith.constant dense<{n}> : <32xi32>\n" for name, n in [("n", 23), ("low", low), ("high", high)]
        )
        clamp = """%a = arith.shrsi %x, %n : <32xi32>
          %b = arith.maxsi %a, %low : <32xi32>
          %c = arith.minsi %b, %high : <32xi32>"""
        programs.append(one("arith.trunci %c", ["<32xi32>"], "<32xi8>", "<32xi32> to <32xi8>", constants + clamp))
    if not first:
        programs.append(one("vector.transpose %x, [1, 0]", ["<8x8xi16>"], "<8x8xi16>", "<8x8xi16> to <8x8xi16>"))
    if (core, backend) in [("aie2", "cpp"), ("aie2p", "llvmir")]:
        programs += [one(f"math.{f} %x", ["<16xbf16>"], "<16xbf16>", "<16xbf16>") for f in ("exp", "tanh")]
    if (core, backend) == ("aie2p", "llvmir"):
        programs.append(
            one(
                "arith.divf %one, %x",
                ["<16xf32>"],
                "<16xf32>",
                "<16xf32>",
                "%one = arith.constant dense<1.0> : <16xf32>",
            )
        )
    for program in programs:
        yield pyre.opt(
            program, f"convert-vector-to-aievec{{aie-target={core} target-backend={backend} zero-offset=-1}}"
        )


CONTROL = """
memref.global "private" constant @table : memref<2x2xi32> = dense<[[3, -1], [4, 9]]>
func.func @main(%m: memref<4x32xi16>, %s: i32) -> (vector<32xi32>, vector<32xi32>, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %minus = arith.constant -2 : index
  %ones = arith.constant dense<1> : vector<32xi32>
  %start = aievec.cast %ones {isResAcc = true} : vector<32xi32>, vector<32xi32>
  %room = memref.alloca() : memref<4x32xi16>
  memref.copy %m, %room : memref<4x32xi16> to memref<4x32xi16>
  %a, %b, %n = scf.for %i = %minus to %c2 step %c1 iter_args(%p = %start, %q = %ones, %k = %s)
      -> (vector<32xi32>, vector<32xi32>, i32) {
    %j = arith.addi %i, %c2 : index
    %row = memref.subview %room[%j, 0] [1, 32] [1, 1] : memref<4x32xi16> to memref<32xi16, strided<[1], offset: ?>>
    %x = vector.load %row[%c0] : memref<32xi16, strided<[1], offset: ?>>, vector<32xi16>
    %fresh = aievec.mac_elem %x, %x, %start : vector<32xi16>, vector<32xi16>, vector<32xi32>
    %sum = aievec.mac_elem %x, %x, %q : vector<32xi16>, vector<32xi16>, vector<32xi32>
    %more = aievec.add_elem %sum, %fresh : vector<32xi32>
    %early = arith.cmpi slt, %i, %c0 : index
    %next = scf.if %early -> i32 {
      %any = memref.cast %room : memref<4x32xi16> to memref<?x?xi16>
      %u, %v = func.call @last(%any, %k) : (memref<?x?xi16>, i32) -> (i32, i32)
      %w = arith.subi %u, %v : i32
      scf.yield %w : i32
    } else {
      %table = memref.get_global @table : memref<2x2xi32>
      %t = memref.load %table[%i, %c1] : memref<2x2xi32>
      %w = arith.muli %k, %t : i32
      scf.yield %w : i32
    }
    scf.yield %more, %p, %next : vector<32xi32>, vector<32xi32>, i32
  }
  return %a, %b, %n : vector<32xi32>, vector<32xi32>, i32
}
func.func private @last(%m: memref<?x?xi16>, %k: i32) -> (i32, i32) {
  %c0 = arith.constant 0 : index
  %flat = memref.collapse_shape %m [[0, 1]] : memref<?x?xi16> into memref<?xi16>
  %size = memref.dim %flat, %c0 : memref<?xi16>
  %at = affine.apply affine_map<(n) -> ((n - 131) mod 128)>(%size)
  %x = memref.load %flat[%at] : memref<?xi16>
  %wide = arith.extui %x : i16 to i32
  return %wide, %k : i32, i32
}"""


def scalars():
    """Each formula, on lanes narrower than, as wide as and wider than a C `int`."""
    binary = [name for name, formula in FORMULAS.items() if "1}" in formula and "2}" not in formula]
    for type in ("i8", "i16", "i32", "i64", "f32", "bf16"):
        is_float, lines = "f" in type, []
        names = [name for name in binary if name.endswith(("f", "sign")) == is_float and name != "arith.ceildivui"]
        names = [name for name in names if name not in ("math.powf", "arith.remf")]
        if not is_float:
            lines = [
                f"%c = arith.constant 7 : {type}",
                f"%small = arith.andi %y, %c : {type}",
                f"%two = arith.constant 2 : {type}",
            ]
            lines += [
                f"%c8 = arith.constant -16 : {type}",
                f"%even = arith.andi %y, %c8 : {type}",
                f"%safe = arith.ori %even, %two : {type}",
            ]
        second = {name: "%y" if is_float else "%small" if ".sh" in name else "%safe" for name in names}
        lines += [f"%r{i} = {name} %x, {second[name]} : {type}" for i, name in enumerate(names)]
        tests = "olt oge one ueq ule uno ord" if is_float else "slt uge ne sgt"
        for i, test in enumerate(tests.split(), len(names)):
            lines += [
                f"%t{i} = arith.cmp{'f' if is_float else 'i'} {test}, %x, %y : {type}",
                f"%r{i} = arith.select %t{i}, %x, %y : {type}",
            ]
        count = len(names) + len(tests.split())
        types, results = ", ".join([type] * count), ", ".join(f"%r{i}" for i in range(count))
        yield pyre.parse(
            f"func.func @main(%x: {type}, %y: {type}) -> ({types}) {{ {' '.join(lines)} return {results} : {types} }}"
        )


def moves():
    yield one("vector.transpose %x, [1, 0]", ["<2x3xi32>"], "<3x2xi32>", "<2x3xi32> to <3x2xi32>")
    yield one("vector.broadcast %x", ["<3xi16>"], "<2x3xi16>", "<3xi16> to <2x3xi16>")
    yield one("vector.insert %x, %y[1]", ["<3xi8>", "<2x3xi8>"], "<2x3xi8>", "<3xi8> into <2x3xi8>")
    yield one("vector.extract %x[1, 2]", ["<2x3xf32>"], "f32", "f32 from <2x3xf32>")
    yield one("vector.shuffle %x, %y [4, 0, 2]", ["<2xi32>", "<3xi32>"], "<3xi32>", "<2xi32>, <3xi32>")
    yield one("vector.reduction <maxui>, %x", ["<5xi16>"], "i16", "<5xi16> into i16")


def programs(core, backend):
    found = [*lowered(core, backend)]
    if core != "aie":
        found += [*instructions(core), pyre.parse(CONTROL)]
    if core == "aie2":
        found += [*scalars(), *(moves() if backend == "llvmir" else ())]
    for module in found:
        module.attributes["aievec.target"] = StringAttr(core)
    return found


def agree(module, run, exact=False):
    rng = np.random.default_rng(0)
    arguments = [random_value(type, rng) for type in main_of(module).function_type.inputs]
    if "aievec.cmp" in str(module) and len(arguments) == 2:
        arguments[0][:4] = arguments[1][:4]
        arguments[0][5] = 0 if arguments[0].dtype.kind == "i" else np.nan
    for expected, found in zip(results_of(pyre.simulate(module)(*arguments)), run(arguments), strict=True):
        if expected.dtype.kind in "iu":
            np.testing.assert_array_equal(found, expected, str(module))
        else:  # the LLVM forms of an f32 product and of exp are approximations
            bound = 2**-7 if "aievec.exp" in str(module) else 1e-6 * (not exact)
            np.testing.assert_allclose(found.astype(float), expected.astype(float), bound, bound, err_msg=str(module))


@pytest.mark.parametrize("core", ["aie", "aie2", pytest.param("aie2p", marks=pytest.mark.slow)])
def test_cpp_computes_what_the_simulator_does(core, tmp_path):
    lossy = ("vector<8x8xbf16>, vector<8x8xbf16>", "vector<4x8xbf16>, vector<8x8xbf16>")  # the header has no bfp16
    modules = [module for module in programs(core, "cpp") if not any(types in str(module) for types in lossy)]
    addresses = compile_cpp([pyre.translate(with_entry(module), "cpp") for module in modules], tmp_path)
    for module, address in zip(modules, addresses, strict=True):
        agree(module, lambda arguments: call_entry(address, module, arguments), exact=True)  # noqa: B023


@pytest.mark.parametrize(
    ("core", "part"),
    [
        pytest.param(c, i, marks=[pytest.mark.slow] * ((c, i) != ("aie2", 0)))
        for c in ("aie2", "aie2p")
        for i in range(4)
    ],
)
def test_llvm_ir_computes_what_the_simulator_does(core, part):
    for module in programs(core, "llvmir")[part::4]:
        converted = pyre.parse(str(pyre.opt(with_entry(module), "convert-aievec-to-llvm")))
        assert " = aievec." not in str(converted)
        agree(module, lambda arguments: run_llvm(pyre.translate(converted, "llvmir"), module, arguments))  # noqa: B023


@pytest.mark.parametrize(("strategy", "count", "bound"), [("safe", 9, 2**-22), ("fast", 6, 2**-19), ("low", 3, 2**-12)])
def test_f32_strategies(strategy, count, bound):
    module = one("aievec.mul_elem %x, %y", ["<16xf32>"] * 2, "<16xf32>", "<16xf32>, <16xf32>, <16xf32>")
    converted = pyre.opt(
        with_entry(module), f"convert-aievec-to-llvm{{aie2-fp32-emulation-strategy=accuracy-{strategy}}}"
    )
    assert str(converted).count("bf.mac16") + str(converted).count("bf.mul16") == count
    x, y = np.random.default_rng(0).normal(size=(2, 16)).astype(np.float32)
    np.testing.assert_allclose(run_llvm(pyre.translate(converted, "llvmir"), module, [x, y])[0], x * y, bound)


def test_four_bit_weights():
    cast = "%w = vector.bitcast %y : <16x4xi8> to <16x8xi4>"
    module = one(
        "aievec.matmul %x, %w, %z",
        ["<4x16xi8>", "<16x4xi8>", "<4x8xi32>"],
        "<4x8xi32>",
        "<4x16xi8>, <16x8xi4> into <4x8xi32>",
        cast,
    )
    x, y, z = (random_value(t, np.random.default_rng(0)) for t in main_of(module).function_type.inputs)
    assert (
        pyre.simulate(module)(x, y, z) == run_llvm(pyre.translate(with_entry(module), "llvmir"), module, [x, y, z])[0]
    ).all()
    weights = np.stack([y << 4 >> 4, y >> 4], -1).reshape(16, 8)
    [found] = run_llvm(pyre.translate(with_entry(module), "llvmir"), module, [x, y, z])
    assert (found == x.astype(np.int32) @ weights + z).all() and "v128int4 v4" in pyre.translate(
        module, "cpp", aie2=True
    )


def test_the_corpus_reaches_llvm(corpus):
    for name, target in [("to-llvm-aie2-matmul", "aie2"), ("to-llvm-aie2p-mul-elem", "aie2p")]:
        for part in (corpus / f"mlir-aie/{name}.mlir").read_text().split("// -----"):
            text = pyre.translate(pyre.opt(part, f"convert-aievec-to-llvm{{aie-target={target}}}"), "llvmir")
            binding.parse_assembly(text).verify()
            assert f"@llvm.{target}." in text


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pyre_nb.errors.PyreWarning")
def test_what_the_pipeline_makes_of_the_corpus_is_accepted(corpus, tmp_path):
    texts, refused = [pyre.translate(corpus / "mlir-aie/to-cpp-aie2-matmul.mlir", "cpp", aie2=True)], []
    for path in sorted(corpus.glob("mlir-aie/*.mlir")):
        for options in dict.fromkeys(re.findall(r'RUN:.*convert-vector-to-aievec(?:="(.*?)")?', path.read_text())):
            for part in path.read_text().split("// -----"):
                module = pyre.opt(part, f"convert-vector-to-aievec{{{options}}}")
                try:
                    if "llvmir" in options:
                        binding.parse_assembly(pyre.translate(module, "llvmir")).verify()
                    else:
                        texts.append(pyre.translate(module, "cpp"))
                except pyre.CompileError:
                    refused.append(path.stem)
    compile_cpp([f"{text}void entry() {{}}\n" for text in texts], tmp_path)
    assert refused == ["backends-bitwise"]  # it checks that a short `andi` is left as it is


def test_names_stay_names(tmp_path):
    names = ["a\\22 */ b\\0A", "a_ _ b_", "int", "v1", "add", "9lives", "size_t", "\\C3\\A9"]
    body = "(%x: T) -> T { %r = aievec.add_elem %x, %x : T return %r : T }".replace("T", "vector<16xi32>")
    text = "".join(f'func.func @"{name}"{body}\n' for name in names)
    text += "func.func @entry() { return }"
    compile_cpp([pyre.translate(text, "cpp", aie2=True)], tmp_path)
    assert len(list(binding.parse_assembly(pyre.translate(text, "llvmir")).functions)) == len(names) + 1


READ = "%c = arith.constant 0 : index\n%p = arith.constant 0 : i16\n%r = vector.transfer_read %m[%c, %c], %p"


@pytest.mark.parametrize(
    ("to", "arguments", "result", "body", "message"),
    [
        (
            "cpp",
            "%x: <16xi32>",
            "<16xi32>",
            "%r = arith.divsi %x, %x : <16xi32>",
            "sample.mlir:2:.*divsi.*aievec.add_elem",
        ),
        ("cpp", "%r: <7xi32>", "<7xi32>", "", "no register holds"),
        ("cpp", "%r: f16", "f16", "", "no scalar f16"),
        (
            "llvmir",
            "%x: <2xf32>",
            "<2x2xf32>",
            "%r = vector.outerproduct %x, %x : <2xf32>, <2xf32>",
            "outerproduct.*arith.addi",
        ),
        *[
            (to, *case)
            for to in ("cpp", "llvmir")
            for case in [
                ("%r: tensor<4xf32>", "tensor<4xf32>", "", "convert-linalg-to-aievec"),
                ("%r: memref<4xf32>", "memref<4xf32>", "", "return a memref"),
                ("%m: memref<4xf32, strided<[?]>>", "", "", "strides must be constants"),
                (
                    "%n: index, %x: f32",
                    "",
                    "%m = memref.alloc(%n) : memref<?xf32>\nmemref.store %x, %m[%n] : memref<?xf32>",
                    "no heap",
                ),
                ("%m: memref<8x64xi16>", "<4x8xi16>", f"{READ} : memref<8x64xi16>, <4x8xi16>", "consecutive"),
                ("", "", "cf.br ^next\n^next:", "one block"),
            ]
        ],
    ],
)
def test_refusals(to, arguments, result, body, message):
    with pytest.raises(pyre.CompileError, match=f"(?s){message}"):
        pyre.translate(sample(arguments, result, body), to, aie2=to == "cpp")


def test_a_transfer_that_may_overhang_warns():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for width in (16, 8):
            pyre.translate(
                sample(f"%m: memref<2x{width}xi16>", "<16xi16>", f"{READ} : memref<2x{width}xi16>, <16xi16>"), "cpp"
            )
    assert [each.message.position.line for each in caught] == [4]


def test_the_command(tmp_path, capsys):
    source, out = tmp_path / "in.mlir", tmp_path / "out"
    source.write_text(str(pyre.opt(filter_block(4), "convert-vector-to-aievec{aie-target=aie}")))
    for flags, status, message in [
        ([], 2, "say what to write"),
        (["--aievec-to-cpp", "--mlir-to-llvmir"], 2, "say what to write"),
        (["--mlir-to-llvmir", "--aie2"], 2, "dialect of C++"),
        (["--mlir-to-llvmir"], 1, "--aievec-to-cpp"),
        (["--aievec-to-cpp", "--aie2"], 1, "without --aie2"),
    ]:
        assert main(["translate", str(source), "-o", str(out), *flags]) == status
        assert message in capsys.readouterr().err and not out.exists()
    assert main(["translate", str(source), "-o", str(out), "--aievec-to-cpp"]) == 0 and "mac16(" in out.read_text()
    for target, status, message in [
        ("aie", 2, "aie2 or aie2p"),
        ("aie9", 2, "aie, aie2"),
        ("aie2", 1, "lowered for aie"),
    ]:
        assert main(["opt", str(source), f"--convert-aievec-to-llvm=aie-target={target}"]) == status
        assert message in capsys.readouterr().err
