"""Set up unitylab in .venv beside this file, then use it. Needs only Python 3.10 or later."""

from __future__ import annotations

import argparse
import hashlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
OLDEST_PYTHON = (3, 10)
COMMANDS = """commands:
  lab     open the first tutorial in JupyterLab; further arguments go to JupyterLab
  test    run the quick tests; further arguments go to pytest (-m slow runs the slow ones)
  setup   only install, development tools included
"""


def venv_works() -> bool:
    """False if .venv is missing, half made, or has lost the Python that it was made from."""
    if not PYTHON.exists():
        return False
    return subprocess.run([PYTHON, "-c", "import pip"], capture_output=True).returncode == 0


def make_venv() -> None:
    print(f"Making {VENV}", flush=True)
    if subprocess.run([sys.executable, "-m", "venv", "--clear", VENV]).returncode != 0:
        shutil.rmtree(VENV, ignore_errors=True)
        sys.exit("Could not make .venv. On Debian or Ubuntu, run `sudo apt install python3-venv` first.")


def fingerprint() -> str:
    """What an install depends on. That includes this folder's path, as the install points back to it."""
    requirements = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    return hashlib.sha256(os.fsencode(ROOT) + requirements).hexdigest()


def install(extra: str) -> None:
    if not venv_works():
        make_venv()
    # Written last, so that an install that was cut short is done again.
    stamp = VENV / f"installed-{extra}"
    if stamp.exists() and stamp.read_text() == fingerprint():
        return
    stamp.unlink(missing_ok=True)
    print("Installing unitylab and what it needs. The first time, this takes a few minutes.", flush=True)
    pip = ["-m", "pip", "install", "--constraint", "constraints.txt", "--editable", f".[{extra}]"]
    if subprocess.run([str(PYTHON), *pip], cwd=ROOT).returncode != 0:
        sys.exit("The install failed; pip's reason is above. The same command carries on from here.")
    stamp.write_text(fingerprint())


def run_module(*arguments: str) -> int:
    """Run a module as if .venv were activated, so that `!pip` in a notebook means this pip."""
    path = os.pathsep.join([str(PYTHON.parent), os.environ.get("PATH", os.defpath)])
    environment = {**os.environ, "VIRTUAL_ENV": str(VENV), "PATH": path}
    child = subprocess.Popen([str(PYTHON), "-m", *arguments], cwd=ROOT, env=environment)
    # Ctrl-C reaches the child too, and it decides when to stop: JupyterLab asks first.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    return child.wait()


def first_tutorial() -> str:
    for notebook in sorted(ROOT.glob("tutorials/01_*.ipynb")):
        return notebook.relative_to(ROOT).as_posix()
    sys.exit("The first tutorial (tutorials/01_*.ipynb) is missing. Restore it from the repository.")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=COMMANDS, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=["lab", "test", "setup"])
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"unitylab needs Python 3.10 or later, and this is {sys.version.split()[0]}.")

    if options.command == "lab":
        start_page = f"--LabApp.default_url=/lab/tree/{first_tutorial()}"
        install("lab")
        return run_module("jupyterlab", start_page, *options.arguments)
    install("dev")
    if options.command == "test":
        return run_module("pytest", "-m", "not slow", *options.arguments)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command carries on from here.")
