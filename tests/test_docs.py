"""The Python examples of each page run in order, as if pasted into one fresh notebook."""

import os
import re
import subprocess
import sys
import textwrap

import pytest

from tests.support import ROOT

EXAMPLE = re.compile(r"^ *```python *\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def script_of(page):
    """The page's examples, each on the lines that it has in the page, so that tracebacks point there."""
    text = page.read_text(encoding="utf-8")
    script = ""
    for example in EXAMPLE.finditer(text):
        script += "\n" * (text.count("\n", 0, example.start(1)) - script.count("\n"))
        script += textwrap.dedent(example[1])
    return script


PAGES = [page for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))] if script_of(page)]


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
