"""ML-Agents' exception types. Each is a `UnityLabError` too."""

from unitylab.data.errors import UnityLabError


class UnityException(UnityLabError):
    """The base of the others."""


class UnityEnvironmentException(UnityException):
    """The player could not be launched, has crashed, or is closed."""


class UnityCommunicationException(UnityException):
    """A message arrived that should never have been sent."""


class UnityCommunicatorStoppedException(UnityException):
    """The game quit, or the Editor left Play mode."""


class UnityObservationException(UnityException):
    """An observation does not match its spec."""


class UnityActionException(UnityException):
    """Actions of the wrong shape, or a behaviour that does not exist."""


class UnityTimeOutException(UnityException):
    """The player did not answer within `timeout_wait` seconds."""


class UnitySideChannelException(UnityException):
    """A side channel was given something that it cannot send."""


class UnityWorkerInUseException(UnityException):
    """The worker's port is taken."""

    def __init__(self, worker_id: int) -> None:
        super().__init__(worker_id)  # so that it survives pickling, on its way out of a worker process

    def __str__(self) -> str:
        return (
            f"The port of worker {self.args[0]} is in use. Close the environment that holds it "
            "(unitylab.close_all() closes all in this Python), or pass another worker_id or base_port."
        )


class UnityPolicyException(UnityException):
    """For scripts to raise. Nothing here does."""
