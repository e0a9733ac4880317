"""Side channels, each in the module where ML-Agents keeps it."""

from unitylab.compat.side_channel.incoming_message import IncomingMessage
from unitylab.compat.side_channel.outgoing_message import OutgoingMessage
from unitylab.compat.side_channel.side_channel import SideChannel

__all__ = ["IncomingMessage", "OutgoingMessage", "SideChannel"]
