"""A player that is sent nothing but what the script sends."""

from __future__ import annotations

from unitylab.compat.exception import UnityCommunicatorStoppedException, UnityObservationException
from unitylab.data.errors import SimulationError
from unitylab.envs.agent_tracker import Report
from unitylab.envs.environment import stepper_of
from unitylab.envs.jobs import Job
from unitylab.envs.stepper import POLL_SECONDS
from unitylab.unity.environment import UnityEnvironment
from unitylab.unity.launcher import Launcher
from unitylab.unity.link import PlayerExitedError
from unitylab.unity.options import PlayerOptions
from unitylab.wire.errors import RecordError
from unitylab.wire.records import Records


class PlainPlayer(UnityEnvironment):
    """No engine settings, no reset until it is asked for, and any action of the right shape."""

    def __init__(self, launcher: Launcher | None, options: PlayerOptions) -> None:
        super().__init__(launcher, options)
        (self._link,) = self.links
        self._link.may_return = False  # scripts end on the error that leaving Play mode raises
        self.messages.train_mode = None
        stepper_of(self).check_actions = lambda behavior, spec, decisions, given: given
        self._held = False

    @property
    def announced(self) -> list[str]:
        return self.translators[0].announced

    def connecting(self) -> Job[None]:
        """Shake hands and no more, so that messages queued before the first reset travel with it."""
        self._link.start()
        while not self._link.greet(POLL_SECONDS):
            yield 0.0
        self._held = True

    def on_reset(self, seed: int | None) -> None:
        if self._held:
            self._held = False
            self._link.restart_clock()
        else:
            super().on_reset(seed)

    def on_wait(self, seconds: float) -> Report | None:
        try:
            return super().on_wait(seconds)
        except PlayerExitedError as error:
            if self._link.process is None:
                raise UnityCommunicatorStoppedException(
                    "The Editor left Play mode. Close this environment, make a new one, and press Play."
                ) from error
            if not self._link.process.exit_code():
                raise UnityCommunicatorStoppedException(str(error)) from error
            raise
        except SimulationError as error:
            if isinstance(error.__cause__, RecordError):
                raise UnityObservationException(str(error)) from error
            raise

    def split_records(self, records: Records) -> tuple[Records, Records | None]:
        """A script sees an ending in the step that brought it, unless that would list an id twice."""
        ended = records.agent_id[records.done].tolist()
        return (records, None) if len(set(ended)) == len(ended) else super().split_records(records)
