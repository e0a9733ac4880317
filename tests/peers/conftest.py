from tests.support.peer import peer  # noqa: F401
