import re

import nbformat
import pytest

from tools.execute_notebooks import NOTEBOOKS, WIDGET, execute

every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@every_notebook
def test_it_is_saved_with_small_static_outputs(path):
    text = path.read_text(encoding="utf-8")
    assert WIDGET not in text and "widget-state" not in text and len(text) < 400_000
    assert any("image/png" in output.get("data", {}) for output in outputs(nbformat.reads(text, 4)))


@pytest.mark.slow
@every_notebook
def test_it_runs_without_warnings_and_so_do_its_solutions(path, tmp_path):
    notebook = nbformat.read(path, 4)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    notebook.cells += map(nbformat.v4.new_code_cell, re.findall(r"```python\n(.*?)```", prose, re.DOTALL))
    nbformat.write(notebook, tmp_path / path.name)
    printed = [output.get("text", "") for output in outputs(execute(tmp_path / path.name))]
    assert [text for text in printed if "Warning" in text] == []
