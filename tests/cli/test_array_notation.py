import numpy as np
import pytest

from pyre_nb.cli.values import DTYPES, array_text, npy_bytes, read_input
from pyre_nb.errors import OptionError, ParseError


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (1,), (5,), (1, 1), (2, 1, 3)])
@pytest.mark.parametrize("element", DTYPES)
def test_what_is_printed_or_saved_reads_back(element, shape, tmp_path):
    array = np.asarray(np.random.default_rng(0).uniform(-100, 100, shape))
    array = np.asarray(array.astype(np.int64) % 2 if element == "i1" else abs(array) if "u" in element else array)
    array = array.astype(DTYPES[element])
    (tmp_path / "x.npy").write_bytes(npy_bytes(array))
    for text in (array_text(array), f"@{tmp_path / 'x.npy'}"):
        [again] = read_input(text)
        assert (again.shape, again.dtype, again.tobytes()) == (array.shape, array.dtype, array.tobytes())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2xf32", [0, 0]),
        ("3xf32=inf, -inf,1e3", [np.inf, -np.inf, 1000]),
        ("2x2xi8=[[1, -1], [255, 0]]", [[1, -1], [-1, 0]]),
        ("ui64=18446744073709551615", 2**64 - 1),
        ("i64=-9223372036854775808", -(2**63)),
        ("2xi1=true 0", [True, False]),
    ],
)
def test_spellings(text, expected):
    assert read_input(text)[0].tolist() == expected


@pytest.mark.parametrize(
    "text", ["", "3", "x.npy", "?xf32=1", "2xf33=1", "2xf32=a", "i32=1.5", "i8=256", "si8=128", "ui8=-1", "i1=2"]
)
def test_bad_spellings(text):
    with pytest.raises(OptionError, match="--input="):
        read_input(text)


def test_a_file_may_hold_several_arrays_of_either_byte_order_but_not_half_of_one(tmp_path):
    file, data = tmp_path / "x.npy", npy_bytes(np.arange(3, dtype=">i4")) + npy_bytes(np.float32(2))
    file.write_bytes(data)
    assert list(map(array_text, read_input(f"@{file}"))) == ["3xi32=0 1 2", "f32=2"]
    file.write_bytes(data[:-1])
    with pytest.raises(ParseError, match="cannot read"):
        read_input(f"@{file}")
