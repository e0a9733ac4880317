"""Importing the optional packages."""

from __future__ import annotations

import importlib
from typing import Any

from unitylab.data.errors import MissingExtraError


def import_extra(module: str, purpose: str) -> Any:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise MissingExtraError(f"{purpose} needs {package}. Install it: pip install {package}") from error
