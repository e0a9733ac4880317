"""Windows, while another program has a file open."""

import os
from pathlib import Path


def hold_open(monkeypatch, pattern):
    """Files that match can be neither replaced nor deleted."""

    def guarded(function, position):
        def call(*paths, **options):
            if Path(paths[position]).match(pattern):
                raise PermissionError(13, "Access is denied")
            return function(*paths, **options)

        return call

    monkeypatch.setattr("os.replace", guarded(os.replace, 1))
    monkeypatch.setattr(Path, "unlink", guarded(Path.unlink, 0))
