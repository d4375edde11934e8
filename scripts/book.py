"""Turn notebooks that have been run into the site: `book.py NOTEBOOKS SITE`.

Quarto spends a second on each document, however short, and more on each sidebar; the book has over 400. So a folder's
chapters go through Quarto bound as one document, which is then cut into pages. The navigation and the search index
must know of those pages, so they are written here.
"""

import ast
import json
import mimetypes
import os
import re
import shutil
import sys
import tempfile
from base64 import b64encode
from collections.abc import Iterator
from html import escape
from pathlib import Path

from fastcore.ansi import strip_ansi
from fastcore.nbio import NbCell, read_nb
from nbdev.quarto_render import render_quarto
from pages import READING_ORDER
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

PYTHON, SPANS = PythonLexer(), HtmlFormatter(nowrap=True)
FENCE = re.compile(r"^(`{3,}).*?^\1$", re.M | re.S)
HEADING = re.compile(r"^(#{2,}) (.+)$", re.M)
RAW_HTML = re.compile(r"\s*```\{=html\}\n(.*)\n```\s*", re.S)


def anchor(heading: str) -> str:
    "GitHub's name for a heading, so that one link serves docs/ and the site."
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def plain(markdown: str) -> str:
    return " ".join(re.sub(r"\]\([^)]*\)|[`*|\[]|---+|^[#>]+", " ", markdown.replace("`", ""), flags=re.M).split())


def defined_in(source: str) -> list[str]:
    nodes = ast.parse(source).body
    targets = [target for node in nodes for target in getattr(node, "targets", [getattr(node, "target", node)])]
    return [name for target in targets if (name := getattr(target, "name", getattr(target, "id", None)))]


def embedded(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{b64encode(data).decode()}"


def html_of(output: dict) -> str:
    "A cell's output, by its richest form that needs no kernel."
    data = {kind: "".join(value) for kind, value in output.get("data", {}).items()}
    if raw := RAW_HTML.fullmatch(data.get("text/markdown", "")):
        return raw[1]
    if "image/svg+xml" in data:
        return f'<img alt="A diagram" src="{embedded("image/svg+xml", data["image/svg+xml"].encode())}">'
    if "image/png" in data:
        width = output.get("metadata", {}).get("image/png", {}).get("width")
        size = f' width="{width}"' if width else ""
        return f'<img alt="A plot"{size} src="data:image/png;base64,{data["image/png"].strip()}">'
    if "text/html" in data:
        return data["text/html"]
    text = "".join(output.get("text") or output.get("traceback") or data.get("text/plain", ""))
    kind = output.get("name", output["output_type"])
    return f'<pre class="{kind}">{escape(strip_ansi(text).rstrip())}</pre>'


class Chapter:
    "A notebook as Markdown. Code and outputs, which are most of it, are kept aside as HTML to save Quarto's time."

    def __init__(self, notebook: Path, root: Path) -> None:
        self.notebook, self.page = notebook, notebook.relative_to(root).with_suffix(".html")
        first, *cells = read_nb(notebook).cells
        self.title, _, summary = first.source.removeprefix("# ").partition("\n")
        self.sections: dict[str, list[str]] = {"": []}  # by heading, the words that a search finds
        self.asides: list[str] = []
        blocks = [f"# {self.title} {{.chapter}}", self.prose(summary)]
        for cell in cells:
            blocks += self.code(cell) if cell.cell_type == "code" else [self.prose(cell.source)]
        self.markdown = "\n\n".join(blocks)

    def index(self, words: str) -> None:
        self.sections[next(reversed(self.sections))].append(words)

    def prose(self, text: str) -> str:
        def image(link: re.Match[str]) -> str:
            file = self.notebook.parent / link[2]
            source = embedded(mimetypes.guess_type(file)[0], file.read_bytes())
            return self.aside(f'<img alt="{escape(link[1])}" src="{source}">', "picture")

        for line in FENCE.sub("", text).splitlines():
            if heading := HEADING.match(line):
                self.sections.setdefault(heading[2], [])
            else:
                self.index(plain(line))
        text = HEADING.sub(lambda h: f"{h[0]} {{#{anchor(h[2])}}}" if h[2] in self.sections else h[0], text)
        text = re.sub(r"^!\[(.*)\]\((.+)\)$", image, text, flags=re.M)
        text = re.sub(r"(?m)^\|.*", lambda row: re.sub(r"`[^`]+`", lambda c: c[0].replace(r"\|", "|"), row[0]), text)
        return re.sub(r"(\]\([^):]+)\.ipynb", r"\1.html", text)

    def aside(self, html: str, kind: str = "output") -> str:
        self.asides.append(f'<div class="{kind}">{html}</div>')
        return f"<!--aside {len(self.asides) - 1}-->"

    def code(self, cell: NbCell) -> Iterator[str]:
        "Cells marked `exports` carry the idea and are shown. Other exported cells are folded under their names."
        directives = re.findall(r"^#\| *(.*)", cell.source, re.M)
        source = re.sub(r"^#\|.*\n?", "", cell.source, flags=re.M)
        if "hide" in directives:
            return
        if module := re.search(r"^#\| *default_exp (\S+)", cell.source):
            yield self.aside(f"This chapter is the module <code>pyre_nb.{module[1]}</code>.", "module")
        names = defined_in(source) if {"export", "exports"} & set(directives) else []
        self.index(" ".join(names))
        listing = highlight(source, PYTHON, SPANS)
        if "export" in directives:
            label = escape(", ".join(names) or "imports")
            yield self.aside(f"<details><summary>{label}</summary><pre>{listing}</pre></details>", "code")
        elif source and "echo: false" not in directives:
            yield self.aside(f"<pre>{listing}</pre>", "code exported" if "exports" in directives else "code")
        for output in cell.outputs:
            markdown = "".join(output.get("data", {}).get("text/markdown", ""))
            is_prose = markdown and not RAW_HTML.fullmatch(markdown)
            yield self.prose(markdown) if is_prose else self.aside(html_of(output))

    def link(self, start: "Chapter", label: str = "") -> str:
        current = ' aria-current="page"' if start is self else ""
        address = Path(os.path.relpath(self.page, start.page.parent)).as_posix()
        return f'<a href="{address}"{current}>{escape(label or plain(self.title))}</a>'


def notebooks_in(path: Path) -> list[Path]:
    if path.is_file():
        return [path] * (path.suffix == ".ipynb")
    return [found for child in sorted(path.glob("[!._]*")) for found in notebooks_in(child)]


def contents(chapters: list[Chapter], here: Chapter, depth: int = 0) -> str:
    "A list of `chapters` for the sidebar of `here`. Only the folders that hold it are opened."
    groups: dict[str, list[Chapter]] = {}
    for chapter in chapters:
        groups.setdefault(chapter.page.parts[depth], []).append(chapter)
    items = []
    for name, group in groups.items():
        if name.endswith(".html"):
            items.append(f"<li>{group[0].link(here)}</li>")
        elif here in group:
            items.append(f'<li class="folder open"><b>{name}</b>{contents(group, here, depth + 1)}</li>')
        else:
            items.append(f'<li class="folder">{group[0].link(here, name)}</li>')
    return f"<ul>{''.join(items)}</ul>"


def page_of(chapter: Chapter, head: str, body: str, tail: str, book: list[Chapter]) -> str:
    "One chapter's `body`, between the `head` and `tail` of the document that it was bound in."
    place = book.index(chapter)
    turns = [other.link(chapter, f"← {plain(other.title)}") for other in book[max(place - 1, 0) : place]]
    turns += [other.link(chapter, f"{plain(other.title)} →") for other in book[place + 1 : place + 2]]
    headings = "".join(f'<li><a href="#{anchor(h)}">{escape(plain(h))}</a></li>' for h in chapter.sections if h)
    for pattern, new in [
        (r"<title>.*?</title>", f"<title>{escape(plain(chapter.title))} · pyre_nb</title>"),
        (r'<div class="sidebar-menu-container">.*?</nav>', f'<div id="contents">{contents(book, chapter)}</div></nav>'),
        (r'<nav id="TOC".*?</nav>', f'<nav id="headings"><ul>{headings}</ul></nav>'),
        (r'<header id="title-block-header".*?</header>', ""),
    ]:
        head, count = re.subn(pattern, new.replace("\\", r"\\"), head, count=1, flags=re.S)
        assert count, f"this version of Quarto writes nothing like {pattern}"
    body = re.sub(r"<!--aside (\d+)-->", lambda found: chapter.asides[int(found[1])], body)
    return f'{head}{body}<nav id="turns">{"".join(turns)}</nav></main>{tail}'


def search_entries(chapter: Chapter) -> Iterator[dict[str, object]]:
    for heading, words in chapter.sections.items():
        address = chapter.page.as_posix() + (f"#{anchor(heading)}" if heading else "")
        names = {"title": plain(chapter.title), "section": plain(heading), "crumbs": chapter.page.parts[:-1]}
        yield {"objectID": address, "href": address, "text": " ".join(filter(None, words)), **names}


def build(root: Path, site: Path) -> None:
    notebooks = [found for name in ["index.ipynb", *READING_ORDER.split()] for found in notebooks_in(root / name)]
    if missing := set(notebooks_in(root)) - set(notebooks):
        raise SystemExit(f"{min(missing).relative_to(root)} has no place in READING_ORDER, in scripts/pages.py")
    book = [Chapter(notebook, root) for notebook in notebooks]
    folders = {chapter.page.parent: [c for c in book if c.page.parent == chapter.page.parent] for chapter in book}
    shutil.rmtree(site, ignore_errors=True)
    with tempfile.TemporaryDirectory() as project:
        for name in ("_quarto.yml", "nbdev.yml", "styles.css"):
            shutil.copy(root / name, project)
        Path(project, "sidebar.yml").write_text("website: {sidebar: {contents: auto}}")
        for folder, chapters in folders.items():
            Path(project, folder).mkdir(parents=True, exist_ok=True)
            text = "\n\n".join(["---\ntitle: pyre_nb\n---", *(chapter.markdown for chapter in chapters)])
            Path(project, folder, "index.md").write_text(text, encoding="utf-8")
        render_quarto(project, site, n_workers=1)  # with more, Quarto reads the project again for each document
    for folder, chapters in folders.items():
        main, _, tail = (site / folder / "index.html").read_text(encoding="utf-8").rpartition("</main>")
        head, *bodies = re.split(r'(?=<section id="[^"]*" class="level1 chapter")', main)
        (site / folder / "index.html").unlink()
        for chapter, body in zip(chapters, bodies, strict=True):
            (site / chapter.page).write_text(page_of(chapter, head, body, tail, book), encoding="utf-8")
    (site / "search.json").write_text(json.dumps([entry for chapter in book for entry in search_entries(chapter)]))
    for name in ("sitemap.xml", "robots.txt"):  # these list the bound documents, and need a public address
        (site / name).unlink(missing_ok=True)


if __name__ == "__main__":
    build(*(Path(argument).resolve() for argument in sys.argv[1:]))
