"""Ragged products on processors with few registers and no masked loads."""

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.options.targets import Target


@pytest.mark.parametrize(
    ("cpu", "dtype", "masks"),
    [("x86-64-v2", np.float32, False), ("haswell", np.int8, False), ("haswell", np.float32, True)],
)
def test_the_last_panel_is_masked_only_where_that_is_fast(cpu, dtype, masks):
    if not Target.host().triple.startswith("x86_64") or not Target.resolve(cpu=cpu).runs_on_host():
        pytest.skip(f"this machine cannot run code for {cpu}")
    random, sums = np.random.default_rng(0), np.float32 if dtype is np.float32 else np.int32
    x, w = (random.integers(-128, 128, shape).astype(dtype) for shape in [(12, 902), (902, 1003)])
    program = pyre.jit(lambda x, w: x.astype(sums) @ w.astype(sums), f"--iree-llvmcpu-target-cpu={cpu}").compile(x, w)
    loads = [line for line in str(program.ir("executable-targets")).splitlines() if "vector.maskedload" in line]
    assert any("1x1x?" in line for line in loads) == masks
    np.testing.assert_array_equal(program(x, w), x.astype(int) @ w.astype(int))
