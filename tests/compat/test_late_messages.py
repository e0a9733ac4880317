import uuid

import pytest

from tests.support.players import wait_until
from unitylab.data.errors import NoAnswerError
from unitylab.envs.environment import stepper_of
from unitylab.wire.channels import RawBytesChannel


@pytest.mark.slow
def test_a_reset_after_a_timeout_delivers_the_messages_of_the_step_that_it_drops(build):
    raw = RawBytesChannel(uuid.UUID(int=1))
    game = build(hang_at=1, hang_seconds=3.5, echo=[str(raw.channel_id)], stats=[["Score", 2, [1]]])
    env = game.open(timeout=3, side_channels=[raw])
    raw.send_raw_data(b"once")
    with pytest.raises(NoAnswerError):
        env.step()
    wait_until(lambda: not env.links[0]._port.events.empty())
    env.reset()
    assert game.launches == 1
    assert raw.get_and_clear_received_messages() == [b"once"]
    assert len(stepper_of(env).stats) == 2
    env.reset()
    assert not raw.get_and_clear_received_messages()
    assert len(stepper_of(env).stats) == 1
