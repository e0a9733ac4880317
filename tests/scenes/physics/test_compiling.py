import subprocess
import sys

import pytest

MODULE = """
from unitylab.scenes.physics.compiling import compiled, part

@part
def half(x):
    return x / 2

@compiled("a quarter", "f8(f8)")
def quarter(x):
    return half(half(x))
"""


def run(code, folder):
    return subprocess.run(
        [sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=True
    )


@pytest.mark.slow
def test_compiling_is_announced_once_and_loading_is_silent(tmp_path):
    (tmp_path / "fractions_of.py").write_text(MODULE)
    first, second = (run("import fractions_of; print(fractions_of.quarter(2))", tmp_path) for _ in range(2))
    assert first.stdout == second.stdout == "0.5\n"
    assert first.stderr == "Compiling a quarter. This takes a few seconds, once.\n"
    assert second.stderr == ""


def test_basic_does_not_import_numba(tmp_path):
    code = "import sys, unitylab as ul; ul.open('Basic').picture(); print('numba' in sys.modules)"
    assert run(code, tmp_path).stdout == "False\n"
