"""What Python and a player tell each other first."""

from __future__ import annotations

from unitylab.wire.messages import Message, UnityMessage

SERVICE, METHOD = "communicator_objects.UnityToExternalProto", "Exchange"
COMMUNICATION_VERSION = "1.5.0"
CARRY_ON, CLOSING = 200, 400  # a header's status
STEP, RESET, QUIT = range(3)  # a reply's command
MAX_MESSAGE_BYTES = 256 * 2**20

# Some 1.0 players refuse a Python package numbered above 0.25.999, and later ones do not look.
_PACKAGE_VERSION = "0.25.0"

CAPABILITIES = {
    "baseRLCapabilities": True,
    "concatenatedPngObservations": True,
    "compressedChannelMapping": True,
    "hybridActions": True,
    "trainingAnalytics": False,
    "variableLengthObservation": True,
    "multiAgentGroups": True,
}


def welcome(seed: int, areas: int) -> Message:
    """The reply to a player's first call."""
    content = {
        "seed": seed,
        "communication_version": COMMUNICATION_VERSION,
        "package_version": _PACKAGE_VERSION,
        "capabilities": CAPABILITIES,
        "num_areas": areas,
    }
    return UnityMessage(header={"status": CARRY_ON}, unity_input={"rl_initialization_input": content})


def is_hello(request: Message) -> bool:
    """Whether this is a player's first call. Later ones use the same field to announce behaviours."""
    output = request.unity_output
    return (
        output.HasField("rl_initialization_output")
        and not output.HasField("rl_output")
        and not output.rl_initialization_output.brain_parameters
    )


def major(version: str) -> int | None:
    number = version.partition(".")[0]
    return int(number) if number.isdecimal() else None
