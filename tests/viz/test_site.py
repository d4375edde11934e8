"""The site that `make docs` built: every page as text, and some in a browser."""

import json
import os
import re
import threading
from functools import partial
from html import unescape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).resolve().parents[2]
SITE = ROOT / "_docs"
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pages():
    if not SITE.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("this needs the site: make docs")
    return {path: path.read_text(encoding="utf-8") for path in sorted(SITE.rglob("*.html"))}


def addresses(text, tags, attribute):
    return [
        urlsplit(unescape(found)) for found in re.findall(rf'<(?:{tags})\b[^<>]*? {attribute}="(?!data:)(.*?)"', text)
    ]


def test_each_notebook_has_a_page_that_search_finds(pages):
    notebooks = [path.relative_to(ROOT / "nbs") for path in ROOT.glob("nbs/**/*.ipynb")]
    wanted = {SITE / path.with_suffix(".html") for path in notebooks if ".ipynb_checkpoints" not in path.parts}
    assert set(pages) == wanted
    assert {SITE / urlsplit(entry["href"]).path for entry in json.loads((SITE / "search.json").read_text())} == wanted


def test_no_link_is_dead(pages):
    anchors = {path: set(re.findall(r' id="(.*?)"', text)) for path, text in pages.items()}
    dead = set()
    for path, text in pages.items():
        for link in addresses(text, "a|link", "href") + addresses(text, "img|script", "src"):
            target = Path(os.path.normpath(path.parent / unquote(link.path))) if link.path else path
            found = target in pages or (target.is_relative_to(SITE) and target.is_file())
            if not link.scheme and not (found and (not link.fragment or unquote(link.fragment) in anchors[target])):
                dead.add(f"{path.relative_to(SITE)}: {link.geturl()}")
    assert not dead, "\n".join(sorted(dead))


def test_nothing_is_loaded_from_another_host(pages):
    for path, text in pages.items():
        assert not [link for link in addresses(text, r"\w+", "src") + addresses(text, "link", "href") if link.netloc], (
            path
        )
    for sheet in SITE.rglob("*.css"):
        assert not re.search(r"""(url\(|@import)\s*["']?(https?:)?//""", sheet.read_text(encoding="utf-8")), sheet


def test_no_output_is_an_error_or_blank(pages):
    faults = (
        r'<pre class="error">|Traceback \(most recent|<div class="output">(<pre class="\w+"></pre>)?</div>|<!--aside'
    )
    unrendered = r'<pre class="\w+">(&lt;Figure size|&lt;[\w.]+ object at|[HV]Box\()|^```'
    assert not [path.name for path, text in pages.items() if re.search(f"{faults}|{unrendered}", text, re.M)]


def test_each_widget_has_frames_to_choose_from(pages):
    widgets = [(path, data) for path, text in pages.items() for data in re.findall(r'data-frames="(\[|\{.*?)"', text)]
    assert widgets
    for path, data in widgets:
        frames = [tuple(frame["pieces"]) for frame in json.loads(unescape(data))["frames"]]
        assert all(frames) and len(set(frames)) > 1, path


@pytest.fixture
def visit(pages, page):
    """`visit(path)` opens a page of the site from loopback. A script error, or a request elsewhere, fails the test."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=SITE)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        home, faults = f"http://127.0.0.1:{server.server_port}/", []
        page.route(
            lambda url: not url.startswith(home), lambda route: (faults.append(route.request.url), route.abort())
        )
        page.on("pageerror", lambda error: faults.append(error))
        yield lambda path: page.goto(home + path)
        server.shutdown()
    assert not faults


def test_search_leads_to_a_chapter(visit, page):
    visit("index.html")
    page.locator("#quarto-search button").click()
    page.locator(".aa-Input").fill("Winograd")
    page.locator(".search-result-link[href*='flow/33_winograd']").first.click()
    page.wait_for_url("**/flow/33_winograd.html*")
    assert "Winograd" in page.locator("main").inner_text()


def test_a_control_works_with_no_kernel(visit, page):
    visit("tutorials/10_first_program.html")
    widget = page.locator("[data-frames]")
    shown = widget.locator("> div").last
    before = shown.inner_text()
    widget.locator("input[type=range]").first.press("End")
    assert shown.inner_text().strip() not in ("", before.strip())
