"""Write nbs/images/tiling.png, the README's picture of the tiling explorer. It needs Chromium and an idle machine."""

import io
import os
import shutil
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

import pyre_nb as pyre

FILE = Path(__file__).resolve().parents[1] / "nbs" / "images" / "tiling.png"


def explored() -> str:
    "The explorer as HTML, after a few tries."
    a, b = np.ones((500, 768), np.float32), np.ones((768, 512), np.float32)
    explorer = pyre.viz.tiling_explorer(pyre.jit(lambda a, b: a @ b).ir(a, b))
    for rows in (1, 2, 3, 4, 12, 16):
        explorer.set(register_m=rows).shown()
    explorer.set(register_m=6, workgroup_m=128, cache_k=256)
    explorer.frames = [
        {"register_m": 2, "register_n": 16, "cache_k": 64, "cache_m": 32, "cache_n": 64, "workgroup_m": 64},
        {"register_m": 12, "register_k": 2, "cache_k": "all", "workgroup_m": "all", "workgroup_n": "all"},
    ]
    return explorer.page()


def photograph(html: str) -> None:
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", *["--no-sandbox"] * (os.geteuid() == 0)]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 900, "height": 400}, device_scale_factor=1.5)
        page.set_content(f'<body style="font-family: sans-serif">{html}')
        shot = Image.open(io.BytesIO(page.screenshot(full_page=True)))
        browser.close()
    shot.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(FILE, optimize=True)


if __name__ == "__main__":
    photograph(explored())
