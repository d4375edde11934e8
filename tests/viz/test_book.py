"""How scripts/book.py shows a notebook's outputs."""

from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output


@pytest.fixture
def chapter(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "scripts")
    from book import Chapter

    def made(*cells):
        nbformat.write(new_notebook(cells=[new_markdown_cell("# Title"), *cells]), tmp_path / "a.ipynb")
        return Chapter(tmp_path / "a.ipynb", tmp_path)

    return made


def test_a_symbol_named_script_stays_text(chapter):
    text = 'func.func @"<script>"\n```'
    outputs = [new_output("stream", text=text), new_output("execute_result", {"text/plain": text})]
    made = chapter(new_code_cell(f"'''\n{text}\n'''", outputs=outputs))
    assert ["&lt;script&gt;" in html and "<script>" not in html for html in made.asides] == [True] * 3
    assert "script" not in made.markdown


def test_search_finds_prose_and_definitions_under_their_heading(chapter):
    made = chapter(
        new_markdown_cell("## A `b`\n\nSee [c](c.ipynb#d)."), new_code_cell("#| export\nX: int = 1\ndef f(): ...")
    )
    assert " ".join(made.sections["A `b`"]).split() == ["See", "c", ".", "X", "f"]
    assert "{#a-b}" in made.markdown and "(c.html#d)" in made.markdown and "<summary>X, f</summary>" in made.asides[0]
