"""Loggers that print to standard output and share one level."""

import logging
import sys
from logging import CRITICAL, DEBUG, ERROR, FATAL, INFO, NOTSET, WARNING

__all__ = ["CRITICAL", "DEBUG", "ERROR", "FATAL", "INFO", "NOTSET", "WARNING", "get_logger", "set_log_level"]

_names: set[str] = set()
_level = NOTSET


def get_logger(name: str) -> logging.Logger:
    logger = logging.getLogger(name)
    if name not in _names:
        _names.add(name)
        handler = logging.StreamHandler(sys.stdout)
        handler.setFormatter(logging.Formatter("[%(levelname)s] %(message)s"))
        logger.addHandler(handler)
        logger.setLevel(_level)
    return logger


def set_log_level(log_level: int) -> None:
    """For every logger from `get_logger`, whether made before or after."""
    global _level
    _level = log_level
    for name in _names:
        logging.getLogger(name).setLevel(log_level)
