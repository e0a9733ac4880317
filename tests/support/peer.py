"""The real ML-Agents, which lives in a Python of its own and is run as a black box."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support import require

# ML-Agents listens on every interface and has no option against it.
LOOPBACK_ONLY = """
import grpc

def loopback_server(*args, make_server=grpc.server, **kwargs):
    server = make_server(*args, **kwargs)
    listen = server.add_insecure_port
    server.add_insecure_port = lambda address: listen("127.0.0.1:" + address.rpartition(":")[2])
    return server

grpc.server = loopback_server
"""


@pytest.fixture(scope="session")
def peer():
    """The path of a Python that has mlagents 1.1.0."""
    folder = os.environ.get("UNITYLAB_PEER", "")
    python = Path(folder, "bin", "python").absolute()
    require(
        folder and python.is_file(), "set UNITYLAB_PEER to the folder of an environment with mlagents 1.1.0"
    )
    return python


def run_in_peer(peer, script, *arguments, cwd):
    """Run the text of a script, with its gRPC servers narrowed to loopback. Returns what it printed."""
    command = [peer, "-c", LOOPBACK_ONLY + script, *map(str, arguments)]
    result = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
