"""Write README.md and docs/*.md by running their notebooks, and the sidebar of the site.

`nbdev-readme` would do the first, but it needs Quarto, and checking a change should need only Python.
"""

import contextlib
import os
import re
from pathlib import Path

import yaml
from execnb.shell import CaptureShell
from fastcore.nbio import NbCell, read_nb

ROOT = Path(__file__).resolve().parents[1]
NOTEBOOKS = ROOT / "nbs"
PAGES = {
    notebook: ROOT / "docs" / f"{notebook.stem.partition('_')[2]}.md"
    for notebook in sorted((NOTEBOOKS / "reference").glob("*.ipynb"))
} | {NOTEBOOKS / "index.ipynb": ROOT / "README.md"}  # last, because it shows a picture that another page draws
READING_ORDER = (
    "tutorials "
    "reference errors.ipynb files.ipynb collector.ipynb signature.ipynb "
    "display ir options parameters interpreter input flow "
    "codegen llvmcpu aievec runtime pipeline api viz cli"
)


def relinked(text: str, notebook: Path) -> str:
    "`text` with its links made relative to the page, and pointing at pages where a notebook has one."

    def moved(link: re.Match[str]) -> str:
        target = (notebook.parent / link[1]).resolve()
        if not target.exists():
            raise SystemExit(f"{notebook}: the link to {link[1]} is broken")
        return f"]({os.path.relpath(PAGES.get(target, target), PAGES[notebook].parent)}"

    return re.sub(r"\]\(([^):]+\.(?:ipynb|png|svg))", moved, text)


def blocks_of(cell: NbCell, page: Path) -> list[str]:
    "A code cell and its outputs as Markdown, with Quarto's meaning for `#| hide` and `#| echo: false`."
    lines = cell.source.splitlines()
    if "#| hide" in lines:
        return []
    blocks = [] if "#| echo: false" in lines else [f"```python\n{cell.source}\n```"]
    for output in cell.outputs:
        data = output.get("data", {})
        if "image/svg+xml" in data:
            page.with_suffix(".svg").write_text("".join(data["image/svg+xml"]) + "\n", encoding="utf-8")
            blocks.append(f"![A diagram of the {page.stem}]({page.stem}.svg)")
        elif "text/markdown" in data:
            blocks.append("".join(data["text/markdown"]).strip())
        else:
            blocks.append(f"```\n{''.join(output.get('text') or data['text/plain']).rstrip()}\n```")
    return blocks


def page_of(notebook: Path) -> str:
    contents = read_nb(notebook)
    with contextlib.chdir(notebook.parent):
        CaptureShell(notebook).run_all(contents, exc_stop=True)
    blocks = [f"<!-- Written by `make export` from {notebook.relative_to(ROOT)}; edit that. -->"]
    for cell in contents.cells:
        blocks += blocks_of(cell, PAGES[notebook]) if cell.cell_type == "code" else [relinked(cell.source, notebook)]
    return "\n\n".join(blocks) + "\n"


def sidebar_entry(path: Path) -> object:
    if path.is_file():
        return path.relative_to(NOTEBOOKS).as_posix()
    children = [
        child for child in sorted(path.iterdir()) if child.suffix == ".ipynb" or any(child.glob("[0-9]*.ipynb"))
    ]
    return {"section": path.name, "contents": [sidebar_entry(child) for child in children]}


if __name__ == "__main__":
    (ROOT / "docs").mkdir(exist_ok=True)
    for source, page in PAGES.items():
        page.write_text(page_of(source), encoding="utf-8")
    entries = [sidebar_entry(NOTEBOOKS / name) for name in ["index.ipynb", *READING_ORDER.split()]]
    sidebar = yaml.dump({"website": {"sidebar": {"contents": entries}}}, sort_keys=False)
    (NOTEBOOKS / "sidebar.yml").write_text(sidebar, encoding="utf-8")
