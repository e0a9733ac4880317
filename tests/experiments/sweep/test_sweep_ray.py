"""A real Ray instance, which stays on this machine."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.builds import eventually

pytestmark = pytest.mark.slow
psutil = pytest.importorskip("psutil")

SCRIPT = """
import json, os, sys, time, unitylab as ul
from unitylab.data.history import History

def train(seed):
    if seed == 1 and not os.path.exists("victim"):
        with open("victim", "w") as file:
            file.write(str(os.getpid()))
        time.sleep(300)
    if seed == 2:
        raise ValueError("unlucky")
    history = History()
    history.records.append({"steps": 1, "pid": os.getpid()})
    return history

for seeds in (3, 2):
    runs = ul.sweep(train, seeds=seeds, address=sys.argv[1], folder="kept")
    with open("out", "a") as file:
        print(json.dumps([[run.status, run.error or run.history.latest("pid")] for run in runs]), file=file)
"""


def unused_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def cluster():
    pytest.importorskip("ray")
    with tempfile.TemporaryDirectory() as home:  # short, as Ray keeps sockets in it
        # Without this file Ray asks the clouds' metadata servers where it is, even with statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        variables = {
            **os.environ,
            "HOME": home,
            "PYTHONUNBUFFERED": "1",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # or it reports that statistics are off
        }
        address, log = unused_address(), Path(home, "log")
        options = (
            f"--head --block --node-ip-address=127.0.0.1 --port={address.partition(':')[2]} --num-cpus=2 "
            '--include-dashboard=false --disable-usage-stats --num-gpus=0 --resources={"TPU":0} '
            "--object-store-memory=80000000 --min-worker-port=0 --max-worker-port=0 "
            f"--ray-client-server-port={unused_address().partition(':')[2]}"
        )
        with log.open("w") as output:
            head = psutil.Popen(
                [sys.executable, "-m", "ray.scripts.scripts", "start", *options.split(), "--temp-dir", home],
                env={**variables, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"},  # loopback, and no route look-up
                stdout=output,
                stderr=output,
            )
        try:
            eventually(lambda: "runtime started" in log.read_text() or head.poll() is not None, 120)
            assert head.poll() is None, log.read_text()
            yield head, address, variables
        finally:
            family = [*head.children(recursive=True), head] if head.poll() is None else []
            for process in family:
                if process.is_running():
                    process.kill()
            head.wait()
            psutil.wait_procs(family, 2)


def test_a_sweep_finishes_when_a_worker_is_killed(cluster, tmp_path):
    head, address, variables = cluster
    victim = tmp_path / "victim"
    (tmp_path / "script.py").write_text(SCRIPT)
    script = psutil.Popen([sys.executable, "script.py", address], cwd=tmp_path, env=variables)
    try:
        assert eventually(lambda: script.poll() is not None or (victim.exists() and victim.read_text()), 120)
        worker, family = psutil.Process(int(victim.read_text())), head.children(recursive=True)
        assert worker in family
        ours = {script.pid, *(process.pid for process in family)}
        hosts = {
            one.laddr.ip for one in psutil.net_connections() if one.pid in ours and one.status == "LISTEN"
        }
        assert hosts and hosts <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
        worker.kill()
        assert script.wait(120) == 0
    finally:
        if script.poll() is None:
            script.kill()
    first, again = map(json.loads, (tmp_path / "out").read_text().splitlines())
    assert [status for status, _ in first] == ["new", "new", "failed"]
    assert first[1][1] != worker.pid and first[2][1] == "ValueError: unlucky"
    assert again == [["kept", pid] for _, pid in first[:2]]


def test_an_address_with_no_cluster_is_refused(tmp_path):
    pytest.importorskip("ray")
    script = f"import unitylab as ul; ul.sweep(lambda seed: None, address={unused_address()!r})"
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "UsageError: There is no Ray cluster at 127.0.0.1" in result.stderr
