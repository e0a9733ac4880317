import contextlib
from collections.abc import Iterator

from unitylab.compat.exception import UnityCommunicationException, UnitySideChannelException
from unitylab.data.errors import UsageError
from unitylab.wire.side_channels import IncomingMessage, OutgoingMessage, SideChannel


class OneWayChannel(SideChannel):
    """Settings that go to the player, which never answers."""

    def on_message_received(self, msg: IncomingMessage) -> None:
        raise UnityCommunicationException(
            f"The game sent a message on {self!r}, which only goes to it. Give its own channel another id."
        )


def send(channel: SideChannel, body: bytes) -> None:
    message = OutgoingMessage()
    message.set_raw_bytes(body)
    channel.queue_message_to_send(message)


@contextlib.contextmanager
def side_channel_errors() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UnitySideChannelException(str(error)) from error
