"""Each check refuses what it should, and only that."""

import warnings

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.codegen.samples import dense_layer
from pyre_nb.errors import PyreWarning

STACK, SIZE = "iree-llvmcpu-check-ir-before-llvm-conversion", "iree-llvmcpu-verify-vector-size-legality"
AVX2 = {"target_triple": "x86_64-linux-gnu", "target_cpu": "haswell"}


def function(body):
    return f"func.func @f(%n: index) {{\n%c9 = arith.constant 9 : index\n{body}\nreturn\n}}"


def unchanged(source, pipeline):
    return str(pyre.opt(source, pipeline)) == str(pyre.parse(source))


@pytest.mark.parametrize(
    "body",
    [
        "%a = memref.alloca() : memref<8192xf32>",
        "%a = memref.alloc(%n) : memref<?x100000xf32>",
        "%m = arith.minui %n, %c9 : index\n%a = memref.alloca(%m) : memref<?xf32>",
        "%m = affine.min affine_map<(d) -> (d, 8192)>(%n)\n%a = memref.alloca(%m) : memref<?xf32>",
        "scf.parallel (%i) = (%c9) to (%n) step (%c9) {\n%a = memref.alloca() : memref<4xf32>\nscf.reduce\n}",
    ],
)
def test_bounded_stacks_pass(body):
    assert unchanged(function(body), STACK)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("%a = memref.alloca() : memref<8193xf32>", "limit of 32768 bytes, with 32772"),
        ("%a = memref.alloca() : memref<32705xi8> %b = memref.alloca() {alignment = 64} : memref<1xi1>", "32769"),
        ("%a = memref.alloca(%n) : memref<?xf32>", "no bound"),
        ("scf.for %i = %c9 to %n step %c9 { %a = memref.alloca() : memref<4xf32> }", "entry block"),
    ],
)
def test_other_stacks_are_refused_unless_the_check_is_off(body, cause):
    with pytest.raises(pyre.PyreError, match=cause) as caught:
        pyre.opt(function(body), STACK)
    assert caught.value.position.line == 3
    assert unchanged(function(body), STACK + "{fail-on-out-of-bounds=false}")


def test_the_stack_flags_reach_the_check():
    source = """
    module attributes {pyre.phase = "vm"} {
      func.func @main(%n: index, %x: f32) -> f32 {
        %most = arith.constant 9000 : index
        %zero = arith.constant 0 : index
        %size = arith.minsi %n, %most : index
        %a = memref.alloca(%size) : memref<?xf32>
        memref.store %x, %a[%zero] : memref<?xf32>
        %y = memref.load %a[%zero] : memref<?xf32>
        return %y : f32
      }
    }"""
    with pytest.raises(pyre.PyreError, match="36000"):
        pyre.compile(source)
    for flag in ("stack-allocation-limit=36000", "fail-on-out-of-bounds-stack-allocation=false"):
        assert pyre.compile(source, f"--iree-llvmcpu-{flag}")(5, 2.0) == 2


def test_the_compilers_own_temporaries_keep_to_any_limit():
    x = np.random.default_rng(0).random((9, 70), np.float32)
    source = """func.func @main(%x: tensor<9x70xf32>) -> tensor<9x70xf32> {
      %y = linalg.softmax dimension(1) ins(%x : tensor<9x70xf32>) outs(%x : tensor<9x70xf32>) -> tensor<9x70xf32>
      return %y : tensor<9x70xf32>
    }"""
    roomy, tight = pyre.compile(source), pyre.compile(source, stack_allocation_limit=1)
    assert "alloca" in str(roomy.ir("hal")) and "alloca" not in str(tight.ir("hal"))
    np.testing.assert_array_equal(roomy(x), tight(x))


@pytest.mark.parametrize(
    ("type", "options", "legal"),
    [
        ("1023xf32", "", True),
        ("1024xf32", "", False),
        ("512xindex", "", False),
        ("2x[511]xf32", "", True),
        ("2x[512]xf32", "", False),
        ("1024xf32", "max-allowed-number-of-native-vectors=513", True),
        ("4xf32", "max-allowed-number-of-native-vectors=2", False),
    ],
)
def test_vector_sizes(type, options, legal):
    source, pipeline = function(f"%v = ub.poison : vector<{type}>"), f"{SIZE}{{{options}}}"
    if legal:
        assert unchanged(source, pipeline)
    else:
        with pytest.raises(pyre.PyreError, match=r"(?s)large vector sizes.*:3:\d+: note: vector<"):
            pyre.opt(source, pipeline)


def test_the_vector_limit_counts_the_targets_registers_and_whole_contractions():
    source = """func.func @f(%a: vector<16x16xf32>) {
      %c = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
        affine_map<(m, n, k) -> (m, n)>], iterator_types = ["parallel", "parallel", "reduction"]}
        %a, %a, %a : vector<16x16xf32>, vector<16x16xf32> into vector<16x16xf32>
      return
    }"""
    target = "iree-hal-assign-target-devices{triple=x86_64-linux-gnu cpu=%s}," + SIZE
    pyre.opt(source, target % "x86-64-v4")
    with pytest.raises(pyre.PyreError, match="iteration space takes 16384"):
        pyre.opt(source, target % "haswell")
    with pytest.raises(pyre.PyreError, match=r"2\*\*63"):
        pyre.opt(source, SIZE + f"{{max-allowed-number-of-native-vectors={2**62}}}")


def test_only_a_given_tile_meets_the_vector_limit():
    given = dense_layer(40, 32, 3, [[0, 0, 0], [40, 16, 0], [0, 0, 1]])
    assert str(pyre.compile(given, **AVX2).ir("hal")).count("vector.fma") == 40
    with pytest.raises(pyre.PyreError, match="vector<40x16xf32>"):
        pyre.compile(given, max_allowed_number_of_native_vectors=80, **AVX2).ir("hal")
    assert "vfmadd" in pyre.compile(dense_layer(40, 32, 3), max_allowed_number_of_native_vectors=1, **AVX2).assembly


def generic(type, maps="(i) -> (i)", kind="parallel", body="%r = arith.addf %a, %b : f32", out=None, config=True):
    out = out or type
    attributes = "attrs = {lowering_config = #iree_codegen.lowering_config<tile_sizes = [[0]]>}" * config
    return f"""func.func @f(%x: {type}, %y: {out}) {{
      {"%z = " * ("tensor" in out)}linalg.generic {{iterator_types = ["{kind}"],
          indexing_maps = [affine_map<{maps}>, affine_map<(i) -> ({"i" * (kind == "parallel")})>]}}
          ins(%x : {type}) outs(%y : {out}) {attributes} {{
      ^bb0(%a: f32, %b: f32):
        {body}
        linalg.yield %r : f32
      }} {f"-> {out}" * ("tensor" in out)}
      return
    }}"""


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (generic("memref<4xf32>"), "on buffers"),
        (generic("tensor<4xf32>", config=False), "no lowering_config"),
        (generic("tensor<?xf32>"), "d0 .* no bound"),
        (generic("tensor<4xf32>", "(i) -> (3 - i)"), "operand 0"),
        (generic("tensor<4xf32>", kind="reduction", body="%r = arith.subf %a, %b : f32", out="tensor<f32>"), "depend"),
        (generic("tensor<4xf32>", body="%r = scf.execute_region -> f32 { scf.yield %a : f32 }"), "execute_region"),
    ],
    ids=range(6),
)
def test_remarks_say_where_and_why_and_change_nothing(source, reason):
    with pytest.warns(PyreWarning) as caught:
        assert unchanged(source, "iree-llvmcpu-emit-vectorization-remarks")
    at_op, at_function = (warning.message for warning in caught)
    assert (at_op.position.line, at_function.position.line) == (2, 1)
    with pytest.raises(PyreWarning, match=f"op is not vectorized: .*{reason}"):
        raise at_op


def test_vectorized_code_gets_no_remark():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        pyre.compile(dense_layer(7, 33, 5), check_linalg_vectorization=True)


def test_only_a_marked_op_is_illegal():
    layer, legality = str(dense_layer(4, 8, 3)), "iree-llvmcpu-verify-linalg-transform-legality"
    assert unchanged(layer.replace("linalg.matmul", 'linalg.matmul {other = "x"}'), legality)
    marked = layer.replace("linalg.matmul", 'linalg.matmul {__internal_linalg_transform__ = "x"}')
    for run in (lambda: pyre.opt(marked, legality), lambda: pyre.compile(marked)):
        with pytest.raises(pyre.PyreError, match="expected no Linalg transform markers") as caught:
            run()
        assert "linalg.matmul" in caught.value.position.text
