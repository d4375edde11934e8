"""A real browser, and a real JupyterLab on loopback."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import pytest

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
LAB = (
    "-m jupyterlab --no-browser --ip=127.0.0.1 --port=0 --allow-root --expose-app-in-browser --LabApp.news_url=None "
    "--LabApp.extension_manager=readonly --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
)


@pytest.fixture
def page():
    """A tab of Chromium, as Playwright's `Page`."""
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("this needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0)
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        tab = browser.new_page(viewport={"width": 1400, "height": 1400})
        tab.set_default_timeout(120_000)
        yield tab
        browser.close()


@pytest.fixture
def in_lab(page, tmp_path):
    """`in_lab(code)` opens a notebook of that one cell in `page`, and runs it."""
    import nbformat

    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | {name: str(tmp_path / name) for name in folders} | {"JUPYTER_TOKEN": secrets.token_hex()}
    with open(tmp_path / "lab.log", "w") as log:
        server = subprocess.Popen([sys.executable, *LAB.split()], cwd=tmp_path, env=environment, stdout=log, stderr=log)

    def run(code):
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata=kernel)
        nbformat.write(notebook, tmp_path / "test.ipynb")
        deadline = time.monotonic() + 120
        while "is running at" not in (text := (tmp_path / "lab.log").read_text()):
            assert server.poll() is None and time.monotonic() < deadline, text
            time.sleep(0.1)
        info = json.loads((tmp_path / "JUPYTER_RUNTIME_DIR" / f"jpserver-{server.pid}.json").read_text())
        page.goto(f"http://127.0.0.1:{info['port']}/lab/tree/test.ipynb?token={info['token']}")
        session = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session"
        page.wait_for_function(f"{session}?.kernel?.status == 'idle'")
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        return page

    yield run
    server.terminate()
    server.wait(60)
