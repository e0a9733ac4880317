"""Where a player draws: in a window, on a virtual screen, or nowhere."""

from __future__ import annotations

import os
import select
import shutil
from pathlib import Path

from unitylab.data.errors import SimulationError, UsageError, unknown_name
from unitylab.unity.builds import this_system
from unitylab.unity.process import Process, tail

_SCREEN = "1280x1024x24"  # room for the real-time window, at the colour depth that OpenGL needs
_START_SECONDS, _QUIT_SECONDS = 20.0, 0.5


def choose_graphics(graphics: str) -> str:
    """Check the `graphics` option against this computer, and settle "auto"."""
    choices = ("auto", "window", "virtual", "none")
    if graphics not in choices:
        raise unknown_name("graphics option", graphics, choices)
    is_linux = this_system() == "Linux"
    has_screen = not is_linux or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    if graphics == "auto":
        return "window" if has_screen else "virtual" if shutil.which("Xvfb") else "none"
    if graphics == "window" and not has_screen:
        raise UsageError(
            'graphics="window" needs a display, and DISPLAY is not set. On a server, use graphics="virtual" '
            'for cameras, or graphics="none" for vector observations.'
        )
    if graphics == "virtual" and not is_linux:
        raise UsageError('graphics="virtual" uses Xvfb, which is for Linux. Use graphics="window" here.')
    if graphics == "virtual" and not shutil.which("Xvfb"):
        raise UsageError(
            'graphics="virtual" needs Xvfb, which is not installed. On Debian or Ubuntu, run `sudo apt '
            'install xvfb libgl1 libgl1-mesa-dri`. Without cameras, graphics="none" will do.'
        )
    return graphics


class VirtualDisplay:
    """A running Xvfb. It picks a free display itself, so that nobody races for a number."""

    def __init__(self, console: Path) -> None:
        reading, writing = os.pipe()
        command = ["Xvfb", "-displayfd", str(writing), "-screen", "0", _SCREEN, "-nolisten", "tcp"]
        with os.fdopen(reading, "rb", buffering=0) as announcement:
            try:
                # Without -noreset it turns clients away for a moment whenever its last one leaves.
                self.process = Process([*command, "-noreset"], console, pass_fds=[writing])
            finally:
                os.close(writing)
            try:
                ready = select.poll()
                ready.register(announcement, select.POLLIN)
                number = announcement.readline().strip() if ready.poll(_START_SECONDS * 1000) else b""
                if not number.isdigit():
                    raise SimulationError(
                        'Xvfb did not start. Without cameras, graphics="none" will do.\n'
                        f"The end of its log, {console}:\n{tail(console) or '(empty)'}"
                    )
            except BaseException:
                self.close()
                raise
        self.name = f":{int(number)}"

    def close(self) -> None:
        self.process.ask_to_quit()  # killed outright, it would leave its socket behind
        self.process.stop(_QUIT_SECONDS)
