"""The player's calls to Python, which is the gRPC server."""

from __future__ import annotations

from collections.abc import Callable

import grpc

from unitylab.cli.player.academy import Academy, Log
from unitylab.data.errors import SimulationError
from unitylab.scenes.scene import Scene
from unitylab.wire import handshake
from unitylab.wire.errors import WireError
from unitylab.wire.messages import Message, UnityMessage

PATIENCE_SECONDS = 10.0  # for Python to start listening
PACKAGE_VERSION = "4.0.1"  # the first whose uncompressed images are channels first, as this player's are
_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),  # a step that is sent twice would be answered twice
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 250),
]

Exchange = Callable[[Message], Message]


def serve(
    scene: type[Scene], port: int, agents: int | None = None, log: Log = print, notes: bool = True
) -> None:
    """Play `scene` for the Python on this machine's `port`, until it says to quit or goes away."""
    with grpc.insecure_channel(f"127.0.0.1:{port}", _CHANNEL_OPTIONS) as channel:
        call = channel.unary_unary(
            f"/{handshake.SERVICE}/{handshake.METHOD}",
            UnityMessage.SerializeToString,
            UnityMessage.FromString,
        )
        seed = _shake_hands(call, port)
        academy = Academy(scene, agents, seed, log, notes)
        log(f"Serving {academy} to port {port}, with seed {seed}.")
        try:
            _play(call, academy)
            log("Python closed the environment.")
        except grpc.RpcError as error:
            if error.code() not in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
                raise SimulationError(f"Python refused a step: {error.details()}") from error
            log("Python went away.")
        except WireError as error:
            raise SimulationError(f"A reply from Python cannot be used: {error}.") from error


def _shake_hands(call: grpc.UnaryUnaryMultiCallable, port: int) -> int:
    """Returns the seed."""
    about = {
        "name": "AcademySingleton",
        "communication_version": handshake.COMMUNICATION_VERSION,
        "package_version": PACKAGE_VERSION,
        "capabilities": handshake.CAPABILITIES,
    }
    hello = UnityMessage(
        header={"status": handshake.CARRY_ON}, unity_output={"rl_initialization_output": about}
    )
    try:
        reply = call(hello, wait_for_ready=True, timeout=PATIENCE_SECONDS)
    except grpc.RpcError as error:
        if error.code() != grpc.StatusCode.DEADLINE_EXCEEDED:
            raise SimulationError(
                f"The server on port {port} refused this player: {error.details()}"
            ) from error
        raise SimulationError(
            f"Nobody answered on port {port} within {PATIENCE_SECONDS:g} s. Start the Python side first, "
            f'with ul.open("editor", port={port}) for example.'
        ) from error
    if not reply.unity_input.HasField("rl_initialization_input"):
        raise SimulationError(
            f"The server on port {port} refused this player. If it already has one, use another port."
        )
    return reply.unity_input.rl_initialization_input.seed % 2**32  # Unity's seeds can be negative


def _play(exchange: Exchange, academy: Academy) -> None:
    request = UnityMessage()  # the second call is a bare header, which Python holds until its first reset
    while True:
        request.header.status = handshake.CARRY_ON
        reply = exchange(request)
        order = reply.unity_input.rl_input
        if reply.header.status != handshake.CARRY_ON or order.command == handshake.QUIT:
            return
        request = academy.follow(order)
