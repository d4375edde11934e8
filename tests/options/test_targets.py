import llvmlite.binding as llvm
import pytest

from pyre_nb.errors import PyreError
from pyre_nb.ir.parser import parse
from pyre_nb.options.flags import Options
from pyre_nb.options.processors import AARCH64, RISCV64, X86_64
from pyre_nb.options.target_attribute import AssignTarget, target_of
from pyre_nb.options.targets import Target

X86, ARM, RISCV = (f"{name}-unknown-linux-gnu" for name in ("x86_64", "aarch64", "riscv64"))


@pytest.mark.parametrize(
    "triple, cpu, features, width, registers",
    [
        (X86, "x86-64", "", 16, 16),
        (X86, "x86-64-v3", "", 32, 16),
        (X86, "znver4", "", 64, 32),
        (X86, "znver4", "-avx512f", 32, 16),
        (X86, "", "+avx2,+fma", 32, 16),
        (X86, "generic", "+avx512bw", 64, 32),
        (ARM, "generic", "", 16, 32),
        ("arm64-apple-darwin", "apple-m1", "", 16, 32),
        (RISCV, "", "", 16, 8),
        (RISCV, "generic-rv64", "+m,+a,+f,+d,+zvl512b,+v", 64, 32),
    ],
)
def test_registers(triple, cpu, features, width, registers):
    target = Target.resolve(triple, cpu, features)
    assert (target.vector_bytes, target.vector_registers) == (width, registers)


def test_llvm_knows_every_cpu_and_feature_in_the_tables(capfd):
    llvm.initialize_all_targets()
    for architecture, triple in ((X86_64, X86), (AARCH64, ARM), (RISCV64, RISCV)):
        everything = ",".join(f"+{feature}" for feature in architecture.requires)
        for cpu in architecture.cpus:
            llvm.Target.from_triple(triple).create_target_machine(cpu, everything)
    assert capfd.readouterr().err == ""


def test_only_what_the_host_has_runs_on_it():
    assert Target.host().runs_on_host() and Target.resolve(cpu="generic").runs_on_host()
    assert not (Target.resolve(X86).runs_on_host() and Target.resolve(ARM).runs_on_host())
    assert not Target.resolve(X86, "generic", "+xop,+avx512fp16").runs_on_host()


@pytest.mark.parametrize(
    "arguments, message",
    [
        (("mips-linux",), "must start with"),
        (('x86_64-linux"\n',), "give one such as"),
        (("x86_64-linux-gnux32",), "give one such as"),
        (("aarch64-linux-gnu-coff",), "give one such as"),
        ((X86, "cortex-a72"), "unknown x86_64 CPU"),
        ((X86, "generic", "+avx3"), "did you mean"),
        ((X86, "generic", "avx2"), "needs a sign"),
        ((RISCV, "", "+avx2"), "unknown riscv64 feature"),
        ((RISCV, "", "-d"), "cannot do without"),
        ((X86, "generic", "-sse2"), "cannot do without"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(PyreError, match=message):
        Target.resolve(*arguments)


@pytest.mark.parametrize("arguments", [("", "host", ""), (ARM, "neoverse-v1", ""), (X86, "znver4", "-avx512f")])
def test_the_attribute_survives_printing(arguments):
    module = parse(str(AssignTarget(*arguments)(parse("func.func @f() { return }"))))
    assert target_of(module.body.block.first_op) == Target.resolve(*arguments)


@pytest.mark.parametrize(
    "attribute", ["3", "{l2 = 1}", "{threads = 0}", "{cpu = 4}", '{cpu = "nope"}', "{vector_bytes = 3}"]
)
def test_a_bad_attribute_is_refused(attribute):
    with pytest.raises(PyreError):
        target_of(parse(f"module attributes {{hal.executable.target = {attribute}}} {{}}"))


def test_only_the_abi_that_we_use_is_accepted():
    assert Options(target_triple=RISCV, target_abi="lp64d").target.abi == "lp64d"
    for triple, abi in [(RISCV, "lp64"), (ARM, "lp64d")]:
        with pytest.raises(PyreError, match="cannot use the ABI"):
            Options(target_triple=triple, target_abi=abi)
