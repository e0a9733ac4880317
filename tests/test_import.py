import subprocess
import sys


def test_import_leaves_the_heavy_libraries_unloaded():
    code = "import sys, unitylab; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "unitylab" in loaded
    assert not loaded & {"torch", "numba", "matplotlib"}
