"""The strict player as a build and as an Editor. Its options are listed in strict_player.py."""

import contextlib
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import unitylab as ul

SCRIPT = Path(__file__).with_name("strict_player.py")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.01)
    return result


class StandIn:
    def __init__(self, folder, **options):
        self.folder, self.options, self._opened = folder, {}, []
        folder.mkdir(parents=True)
        self.configure(**options)

    def configure(self, **options):
        """Change the options of later launches."""
        self.options.update(options)
        (self.folder / "options.json").write_text(json.dumps(self.options))

    @property
    def launches(self):
        return len(list(self.folder.glob("journal-*.jsonl")))

    def journal(self, event=None, launch=None):
        """The entries of one launch, or of all in turn; with `event`, only those of that kind."""
        entries = []
        for number in range(self.launches) if launch is None else [launch]:
            lines = (self.folder / f"journal-{number}.jsonl").read_text().split("\n")[:-1]
            entries += map(json.loads, lines)
        return [entry for entry in entries if event in (None, entry["event"])]

    def running(self):
        """The ids of its live processes. The folder's name tells them from later owners of an id."""
        found = []
        for entry in self.journal("launch"):
            command = ["ps", "-ww", "-o", "args=", "-p", str(entry["pid"])]
            if str(self.folder) in subprocess.run(command, capture_output=True, text=True).stdout:
                found.append(entry["pid"])
        return found

    def kill(self):
        for pid in self.running():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def finish(self):
        """Leave nothing behind, and fail if Unity would have misapplied any reply."""
        try:
            for env in self._opened:
                env.close()
        finally:
            self.kill()
        assert not self.journal("misapplied"), self.journal("misapplied")

    def _open(self, source, **options):
        self._opened.append(ul.open(source, **{"timeout": 20, **options}))
        return self._opened[-1]


class Build(StandIn):
    def __init__(self, folder, **options):
        super().__init__(folder, **options)
        self.path = folder / "Game.x86_64"
        self.path.write_text(
            f'#!/bin/sh\nexec {shlex.join([sys.executable, str(SCRIPT), str(folder)])} "$@"\n'
        )
        self.path.chmod(0o755)

    def open(self, **options):
        """`ul.open`, headless unless `graphics` says otherwise."""
        return self._open(self.path, **{"graphics": "none", **options})


class Editor(StandIn):
    """Its buttons return at once. Pause and Stop take effect after the open call is answered."""

    def __init__(self, folder, port=None, **options):
        self.port, self._processes = port or free_port(), []
        super().__init__(folder, editor_port=self.port, **options)

    def open(self, **options):
        return self._open("editor", port=self.port, **options)

    def play(self):
        """Connect as soon as something listens on the port. After `stop`, call `wait_for_stop` first."""
        for button in ("stop", "pause"):
            (self.folder / button).unlink(missing_ok=True)
        self._processes.append(subprocess.Popen([sys.executable, SCRIPT, self.folder]))

    def pause(self):
        (self.folder / "pause").touch()

    def resume(self):
        (self.folder / "pause").unlink()

    def stop(self):
        (self.folder / "stop").touch()

    def wait_for_stop(self, seconds=10):
        return self._processes[-1].wait(seconds)

    def kill(self):
        for process in self._processes:
            process.kill()
            process.wait()
