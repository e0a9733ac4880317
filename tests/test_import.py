import subprocess
import sys


def test_import_leaves_the_heavy_libraries_unloaded():
    code = "import sys, unitylab; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "unitylab" in loaded
    assert not loaded & {"torch", "numba", "matplotlib"}


def test_an_interrupt_waits_for_a_lazy_import():
    code = """
import signal, sys, unitylab as ul
def interrupt(event, about):
    if event == "import" and about[0] == "unitylab.wire.demo.reading":
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(interrupt)
try:
    ul.load_demo
except KeyboardInterrupt:
    print("unitylab.wire.demo" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True"
