import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import require

# Set before torch loads: small networks run fastest on one thread, and give the same sums every time.
os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def samples():
    """The folder of files made by Unity, with demos/, models/ and configs/ inside."""
    folder = os.environ.get("UNITYLAB_SAMPLES", "")
    require(folder and Path(folder).is_dir(), "set UNITYLAB_SAMPLES to a folder of ML-Agents' example files")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def chromium():
    """The path of a Chromium executable, for Playwright's `executable_path`."""
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    require(found, "Chromium is not on PATH")
    return found
