"""The Python examples of each page run in order, as if pasted into one fresh notebook."""

import os
import re
import subprocess
import sys
import textwrap

import pytest

from tests.support import ROOT
from tools.execute_notebooks import NOTEBOOKS

EXAMPLE = re.compile(r"^ *```python *\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def script_of(page):
    """The page's examples, each on the lines that it has in the page, so that tracebacks point there."""
    text = page.read_text(encoding="utf-8")
    script = ""
    for example in EXAMPLE.finditer(text):
        script += "\n" * (text.count("\n", 0, example.start(1)) - script.count("\n"))
        script += textwrap.dedent(example[1])
    return script


ALL_PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in ALL_PAGES if script_of(page)]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    script = tmp_path / f"{page.name}.py"
    script.write_text(script_of(page), encoding="utf-8")
    environment = {**os.environ, "MPLBACKEND": "agg", "PYTHONUTF8": "1"}
    result = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8"
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


def test_the_readme_lists_every_page_and_notebook():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for path in [*ALL_PAGES[1:], *NOTEBOOKS]:
        assert f"({path.relative_to(ROOT).as_posix()})" in readme
