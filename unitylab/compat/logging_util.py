"""Loggers that print to standard output and share one level."""

import logging
import sys
from logging import CRITICAL, DEBUG, ERROR, FATAL, INFO, NOTSET, WARNING

__all__ = [
    "CRITICAL", "DATE_FORMAT", "DEBUG", "DEBUG_LOG_FORMAT", "ERROR", "FATAL", "INFO", "LOG_FORMAT", "NOTSET",
    "WARNING", "get_logger", "set_log_level",
]  # fmt: skip

DATE_FORMAT = "%Y-%m-%d %H:%M:%S"
DEBUG_LOG_FORMAT = "%(asctime)s %(levelname)s [%(filename)s:%(lineno)d] %(message)s"
LOG_FORMAT = "[%(levelname)s] %(message)s"

_handlers: dict[str, logging.Handler] = {}
_level = NOTSET


def get_logger(name: str) -> logging.Logger:
    logger = logging.getLogger(name)
    if name not in _handlers:
        _handlers[name] = logging.StreamHandler(sys.stdout)
        logger.addHandler(_handlers[name])
        _apply_level(name)
    return logger


def set_log_level(log_level: int) -> None:
    """For every logger from `get_logger`, whether made before or after."""
    global _level
    _level = log_level
    for name in _handlers:
        _apply_level(name)


def _apply_level(name: str) -> None:
    logging.getLogger(name).setLevel(_level)
    layout = DEBUG_LOG_FORMAT if _level == DEBUG else LOG_FORMAT
    _handlers[name].setFormatter(logging.Formatter(layout, DATE_FORMAT))
