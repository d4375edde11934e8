"""The tiling explorer: what it shows, and that it works in a browser, with a kernel and without."""

import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import pyre_nb as pyre
from pyre_nb.viz.tiles import _edges, accumulators, footprints
from pyre_nb.viz.widgets import values_of

A, B, C = "tensor<130x64xf32>", "tensor<64x128xf32>", "tensor<130x128xf32>"
PRODUCT = f"""func.func @"<script>"(%a: {A}, %b: {B}, %c: {C}) -> {C} {{
  %y = linalg.matmul ins(%a, %b : {A}, {B}) outs(%c : {C}) -> {C}
  return %y : {C}
}}"""
X, W, Y = "tensor<1x12x12x8xf32>", "tensor<3x3x8x16xf32>", "tensor<1x10x10x16xf32>"
CONVOLUTION = f"""func.func @main(%x: {X}, %w: {W}, %y: {Y}) -> {Y} {{
  %z = linalg.conv_2d_nhwc_hwcf ins(%x, %w : {X}, {W}) outs(%y : {Y}) -> {Y}
  return %z : {Y}
}}"""


@pytest.fixture(scope="module")
def explorer():
    return pyre.viz.tiling_explorer(PRODUCT, data_tiling=False)


def spills(explorer, **sizes):
    return int(re.search(r"(\d+) spill", explorer.set(**sizes).shown())[1])


def test_too_many_accumulators_spill(explorer):
    lanes = pyre.Options().target.vector_bytes // 4
    assert spills(explorer, register_m=2, register_n=lanes) == 0
    assert spills(explorer, register_m=12, register_n=4 * lanes) > 0
    [subject] = explorer.subjects.values()
    assert accumulators(subject, [12, 4 * lanes, 1]) == 48
    assert f"[12, {4 * lanes}, 0]" in explorer.lowering_config and "GFLOP/s" in explorer.shown()
    assert isinstance(pyre.viz.plot_tiles(explorer), Figure) and isinstance(pyre.viz.plot_roofline(explorer), Figure)


def test_an_illegal_choice_shows_the_reason(explorer):
    shown = explorer.set(register_m=128, register_n=128).shown()
    assert "cannot be run" in shown and "pyre-measured" not in shown and "<img" in shown
    assert explorer.page(every_frame=False).count("<script>") == 1


def test_the_config_can_be_pasted(explorer):
    config = explorer.set(register_m=3, register_n=8).lowering_config
    program = pyre.compile(PRODUCT.replace("matmul", f"matmul {{lowering_config = {config}}}"))
    assert list(program.dispatches[-1].tile_sizes[3]) == [3, 8, 0]


def test_remainders_are_left_in_each_outer_tile():
    assert _edges([10, 7, 3]) == [0, 3, 6, 7, 10]


def test_a_convolution_reaches_beyond_its_tile():
    explorer = pyre.viz.tiling_explorer(CONVOLUTION, data_tiling=False)
    subject = next(each for each in explorer.subjects.values() if each.root.reduction_loops)
    assert footprints(subject, subject.extents) == [4 * 12 * 12 * 8, 4 * 3 * 3 * 8 * 16, 4 * 10 * 10 * 16]
    assert "pyre-measured" in explorer.set(dispatch=str(subject)).shown()


@pytest.mark.slow
@pytest.mark.parametrize("function", [lambda x: x.T, lambda x: x.sum(), lambda x: x.max(1), np.exp, lambda x: x > 0])
def test_kernels_that_are_not_products(function):
    x = np.ones((70, 300), np.float32)
    assert "pyre-measured" in pyre.viz.tiling_explorer(pyre.jit(function).ir(x)).shown()


def test_a_compiled_program_brings_its_flags():
    program = pyre.compile(PRODUCT, data_tiling=False)
    names = {each.name for each in program.dispatches}
    assert set(pyre.viz.tiling_explorer(program).subjects) == names
    assert set(map(str, pyre.tune(program, seconds=0.01).study.subjects)) == names


def test_the_tuners_tries_are_shown():
    tuning = pyre.tune(PRODUCT, seconds=0.5)
    explorer = pyre.viz.tiling_explorer(tuning)
    subject = explorer.subjects[values_of(explorer.state)["dispatch"]]
    points = {x for line in pyre.viz.plot_roofline(explorer).axes[1].lines[1:] for x in line.get_xdata()}
    assert len(points) == sum(bool(trial.race) for trial in subject.trials.values())
    assert subject in tuning.study.subjects


@pytest.mark.slow
def test_a_slider_in_jupyterlab_changes_the_picture_and_the_measurement(in_lab):
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)
    page = in_lab(f"import pyre_nb as pyre\npyre.viz.tiling_explorer({PRODUCT!r})")
    measured, picture = page.locator(".pyre-measured"), page.locator(".pyre img").first
    expect(measured).to_contain_text("a call: the default.")
    before = picture.get_attribute("src")
    page.locator(".pyre-control-register_m .noUi-handle").press("ArrowLeft")
    expect(picture).not_to_have_attribute("src", before)
    expect(measured).to_contain_text("times the default's speed")


@pytest.mark.slow
def test_the_controls_work_without_a_kernel(page):
    explorer, requests = pyre.viz.tiling_explorer(PRODUCT), []
    explorer.frames = [{"register_m": 1}, {"cache_k": 8}]
    page.on("request", lambda request: requests.append(request.url))
    page.set_content(explorer.page())
    picture = page.locator("img:visible").first
    before = picture.get_attribute("src")
    page.locator("[name=register_m]").fill("0")
    assert picture.get_attribute("src") != before and "times the default's" in page.inner_text(".pyre")
    page.locator("[name=cache_k]").fill("0")
    assert "[0, 0, 8]" in page.inner_text(".pyre") and page.locator("[name=register_m]").input_value() == "1"
    assert not [url for url in requests if not url.startswith("data:")]
