"""Packs and unpacks as loop nests."""

import numpy as np
import pytest

from pyre_nb.codegen.fold_layouts import FoldLayouts


@pytest.mark.parametrize("tile", ["4", "%four"])
@pytest.mark.parametrize("rows", [0, 4, 7])
def test_pack_and_unpack_with_visible_padding(tile, rows, same_results):
    packed = f"tensor<3x?x2x{'4' if tile == '4' else '?'}xi32>"
    layout = f"outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [2, {tile}]"
    source = f"""
    func.func @main(%x: tensor<?x5xi32>, %dest: {packed}, %four: index) -> ({packed}, tensor<?x5xi32>) {{
      %pad = arith.constant -1 : i32
      %0 = linalg.pack %x padding_value(%pad : i32) {layout} into %dest : tensor<?x5xi32> -> {packed}
      %1 = linalg.unpack %0 {layout} into %x : {packed} -> tensor<?x5xi32>
      return %0, %1 : {packed}, tensor<?x5xi32>
    }}"""
    x, dest = np.arange(rows * 5, dtype=np.int32).reshape(rows, 5), np.zeros((3, -(-rows // 4), 2, 4), np.int32)
    text = str(same_results(source, FoldLayouts(), x, dest, 4))
    assert "pack" not in text and ("tensor.extract" in text) == (tile != "4")


def test_an_mmt4d_with_real_tiles_is_kept(same_results):
    tiles = "tensor<2x2x4x4xf32>"
    source = f"""
    func.func @main(%a: {tiles}, %out: tensor<7x8xf32>) -> tensor<7x8xf32> {{
      %0 = linalg.mmt4d ins(%a, %a : {tiles}, {tiles}) outs(%a : {tiles}) -> {tiles}
      %1 = linalg.unpack %0 inner_dims_pos = [0, 1] inner_tiles = [4, 4] into %out : {tiles} -> tensor<7x8xf32>
      return %1 : tensor<7x8xf32>
    }}"""
    a = np.arange(64, dtype=np.float32).reshape(2, 2, 4, 4)
    assert "linalg.mmt4d" in str(same_results(source, FoldLayouts(), a, np.zeros((7, 8), np.float32)))
