"""The three archive formats: what is read, and what is refused."""

import struct

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import pyre_nb as pyre
from pyre_nb.parameters import archives, irpa
from pyre_nb.parameters.archives import Archives, Reference, read_archive

ARRAYS = {
    "blk.0/weight": np.arange(35, dtype=np.float32).reshape(5, 7),
    "grün": np.int8([-1, 2, 3]),
    "half": np.float16([np.nan, -0.0, 3]),
    "wide": np.int64([2**40, -1]),
}


def write_gguf(file, arrays, **settings):
    writer = gguf.GGUFWriter(file, "test", **settings)
    writer.add_array("numbers", [1, 2, 3])
    for key, array in arrays.items():
        writer.add_tensor(key, array, raw_dtype=gguf.GGMLQuantizationType.Q8_0 if key == "blocks" else None)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


WRITERS = {
    "w.irpa": pyre.save_parameters,
    "w.safetensors": lambda file, arrays: save_file(arrays, file, {"about": "a test"}),
    "w.GGUF": write_gguf,
}


def like(key, array, offset=None):
    return Reference("", key, offset, array.dtype, array.shape)


def packed(**arrays):
    return bytearray(b"".join(irpa.pieces_of({key: irpa.Entry.of(array) for key, array in arrays.items()})))


def unpack(data):
    return irpa.unpack(np.frombuffer(bytes(data), np.uint8))


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_back_the_bytes(name, tmp_path):
    extra = {"w.GGUF": {"blocks": np.arange(68, dtype=np.uint8).reshape(2, 34)}}
    others = {"brain": np.array([1.5, -2], ml_dtypes.bfloat16), "none": np.zeros((0, 3)), "one": np.array(2.0)}
    WRITERS[name](tmp_path / name, arrays := ARRAYS | extra.get(name, others))
    opened = Archives(tmp_path / name)
    assert opened.scopes[""].keys() == arrays.keys()
    for key, array in arrays.items():
        found = opened.read(like(key, array))
        assert (found.shape, found.tobytes()) == (array.shape, array.tobytes())


def test_saving_puts_elements_in_order_and_refuses_what_has_no_type(tmp_path):
    array = np.arange(6, dtype=">i4").reshape(2, 3).T
    pyre.save_parameters(file := tmp_path / "w.irpa", {"w": array, "s": np.float32(2)})
    assert Archives(file).read(like("w", array.astype("<i4"))).tolist() == array.tolist()
    for arrays in ({"w": [1.0]}, {"w": np.array(["x"])}, {"w": np.array([None])}, {3: array}, [array]):
        with pytest.raises(pyre.PyreError):
            pyre.save_parameters(file, arrays)
    with pytest.raises(pyre.OptionError, match=r"end the name in \.irpa"):
        pyre.save_parameters(tmp_path / "w.gguf", {})
    assert read_archive(str(file)).keys() == {"w", "s"} and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("period", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("dtype", ["int8", "int16", "int64"])
@pytest.mark.parametrize("offset", [0, 3, 8])
def test_a_splat_reads_as_the_bytes_it_stands_for(period, dtype, offset, tmp_path):
    pattern = np.arange(1, period + 1, dtype=np.uint8)
    archives.write_archive(file := str(tmp_path / "w.irpa"), {"w": irpa.Entry(pattern, 64)})
    for shape in [(), (0,), (1,), (2, 3)]:
        wanted = like("w", np.zeros(shape, dtype), offset)
        found = Archives(file).read(wanted)
        assert found.shape == shape and found.tobytes() == np.resize(pattern, 64)[offset:][: wanted.size].tobytes()


def test_chained_headers_and_skipped_entries():
    first = packed(gone=np.int8([1, 2]), a=np.int8([3, 4]))
    struct.pack_into("<Q", first, 16, len(first))
    struct.pack_into("<I", first, 96 + 8, irpa.SKIP)
    entries = unpack(first + packed(a=np.int8([0, 1]), b=np.int8([5, 6])))
    assert {key: entry.pattern.tolist() for key, entry in entries.items()} == {"a": [3, 4], "b": [5, 6]}


@pytest.mark.parametrize("at", [16, 32, 40, 48, 56, 64, 72, 80, 96, 96 + 20, 96 + 28, 96 + 60, 96 + 68])
@pytest.mark.parametrize("number", [2**40, 2**63, 2**64 - 1])
def test_a_huge_stated_size_is_refused(at, number):
    data = packed(w=np.arange(4.0))
    struct.pack_into("<Q", data, at, number)
    with pytest.raises(pyre.ParseError):
        unpack(data)


def test_a_huge_splat_is_never_expanded(tmp_path):
    archives.write_archive(file := str(tmp_path / "w.irpa"), {"w": irpa.Entry(np.arange(16, dtype=np.uint8), 2**63)})
    assert Archives(file).read(like("w", np.zeros(2, np.int8), 2**62 + 1)).tolist() == [1, 2]
    with pytest.raises(pyre.ArgumentError, match="'w' has 9,223,372,036,854,775,808 bytes"):
        Archives(file).read(like("w", np.zeros(2, np.int8)))


def test_entries_that_share_one_long_name_are_refused():
    data = packed(**{"x" * 50_000: np.zeros(2)}, **{str(i): np.zeros(2) for i in range(100)})
    for i in range(101):
        struct.pack_into("<QQ", data, 96 + 80 * i + 20, 0, 50_000)
    with pytest.raises(pyre.ParseError, match="more than it has room for"):
        unpack(data)


def damaged(data, random):
    data = bytearray(data)
    for at in random.integers(min(len(data) - 8, 600), size=random.integers(1, 4)).tolist():
        if random.random() < 0.5:
            data[at] = random.integers(256)
        else:
            struct.pack_into("<Q", data, at & ~3, int(random.choice(np.uint64([0, 1, 59, 4096, 2**32, 2**64 - 1]))))
    return data[: random.integers(len(data))] if random.random() < 0.15 else data


@pytest.mark.parametrize("name, count", [("w.irpa", 3000), ("w.safetensors", 300), ("w.GGUF", 400)])
def test_damage_gives_a_pyre_error_or_an_array_of_the_right_size(name, count, tmp_path):
    arrays = ARRAYS | ({"splat": np.broadcast_to(np.float32(1), 9)} if name == "w.irpa" else {})
    WRITERS[name](file := tmp_path / name, arrays)
    whole, random, refused = file.read_bytes(), np.random.default_rng(0), 0
    for _ in range(count):
        file.unlink()
        file.write_bytes(damaged(whole, random))
        try:
            opened = Archives(file)
            assert all(opened.read(like(key, array)).shape == array.shape for key, array in arrays.items())
        except pyre.PyreError:
            refused += 1
    assert count // 3 < refused < count


def test_files_that_cannot_be_used_are_named(tmp_path, monkeypatch):
    for name in WRITERS:
        with pytest.raises(pyre.ParseError, match=f"{name}: error: cannot read the file"):
            Archives(tmp_path / name)
        (tmp_path / name).touch()
        with pytest.raises(pyre.ParseError, match=f"{name}: error: this is not"):
            Archives(tmp_path / name)
    write_gguf(tmp_path / "big.gguf", ARRAYS, endianess=gguf.GGUFEndian.BIG)
    with pytest.raises(pyre.ParseError, match="little-endian"):
        Archives(tmp_path / "big.gguf")
    for files in ("w.bin", "", [3], {"w": np.zeros(1)}, None, "a\0.irpa"):
        with pytest.raises(pyre.OptionError):
            Archives(files)
    monkeypatch.setattr(archives, "find_spec", lambda name: None)
    with pytest.raises(pyre.ParseError, match='needs the extra "gguf"'):
        Archives(tmp_path / "big.gguf")
