from unitylab.compat.side_channel.outgoing_message import OutgoingMessage
from unitylab.wire.side_channels import IncomingMessage, SideChannel

__all__ = ["IncomingMessage", "OutgoingMessage", "SideChannel"]
