"""The side-channel traffic of an environment's players."""

from __future__ import annotations

import uuid
import zlib
from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate

from unitylab.data.errors import warn
from unitylab.data.history import Stat
from unitylab.data.samplers import Config, Sampler
from unitylab.unity.options import PlayerOptions
from unitylab.wire import channels, notes
from unitylab.wire.side_channels import MAX_OUTGOING_BYTES, IncomingMessage, join_frames, split_frames


class SideChannelMessages:
    """Each player is sent only what has changed since its last reply; a new player gets all the settings."""

    def __init__(self, options: PlayerOptions) -> None:
        self._options = options
        self._channels = {channel.channel_id: channel for channel in options.side_channels}
        self._unknown_channels: set[uuid.UUID] = set()
        self.train_mode: bool | None = True  # None leaves the engine's settings alone
        self.parameters: dict[str, float | Sampler] = {}
        self.watched: tuple[int, int] | None = None  # a player, and the serial of one of its agents
        self._seed = options.seed
        self._properties: dict[tuple[uuid.UUID, str], bytes] = {}  # the last message that set each
        self._warned_of_backlog = False
        # By player.
        self._known_mode: dict[int, bool] = {}
        self._known_serial: dict[int, int] = {}  # of the watched agent; absent until notes are asked for
        self._known_parameters: defaultdict[int, dict[str, float | Sampler]] = defaultdict(dict)
        self._queued: defaultdict[int, list[tuple[uuid.UUID, bytes]]] = defaultdict(list)

    def set_parameters(self, config: Config) -> None:
        for name, value in config.items():
            channels.parameter_message(name, value, 0)  # raises if it cannot be sent
        self.parameters.update(config)

    def withdrawn(self, player: int) -> Config:
        """Parameters that are no longer set here, but that this player holds: no message unsets one."""
        known = self._known_parameters[player]
        return {name: value for name, value in known.items() if name not in self.parameters}

    def reseed(self, seed: int) -> None:
        self._seed = seed
        for known in self._known_parameters.values():
            for name in self.parameters:
                known.pop(name, None)

    def start_over(self, player: int) -> None:
        self._known_mode.pop(player, None)
        self._known_serial.pop(player, None)
        self._known_parameters[player].clear()
        self._queued[player][:0] = [(channel, body) for (channel, _), body in self._properties.items()]

    def outgoing(self, player: int) -> bytes:
        self._collect()
        messages = []
        if self.train_mode is not None and self._known_mode.get(player) != self.train_mode:
            self._known_mode[player] = self.train_mode
            messages += [(channels.ENGINE, body) for body in self._options.engine_messages(self.train_mode)]
        for name, value in self.parameters.items():
            if self._known_parameters[player].get(name) != value:  # sending a sampler again restarts it
                self._known_parameters[player][name] = value
                # Samplers with one seed would draw the same numbers, in every player and for every name.
                seed = zlib.crc32(f"{self._seed} {player} {name}".encode()) >> 1
                messages.append((channels.PARAMETERS, channels.parameter_message(name, value, seed)))
        return join_frames(messages + self._for_the_companion(player) + self._next_load(player))

    def _for_the_companion(self, player: int) -> list[tuple[uuid.UUID, bytes]]:
        """`UnityLab.cs` reads two parameters. They are not among the user's."""
        serial = self.watched[1] if self.watched and self.watched[0] == player else 0
        if not self._options.notes or (known := self._known_serial.get(player)) == serial:
            return []
        self._known_serial[player] = serial = 0 if known is None else serial  # a new player counts anew
        name, value = (notes.ASKING, notes.VERSION) if known is None else (notes.WATCHING, serial)
        return [(channels.PARAMETERS, channels.parameter_message(name, value, 0))]

    def _collect(self) -> None:
        """Take what the user's channels have queued, for every player."""
        for channel in self._channels.values():
            for body in channel.message_queue:
                for player in range(self._options.players):
                    self._queued[player].append((channel.channel_id, body))
                if isinstance(channel, channels.FloatPropertiesChannel):
                    self._properties[channel.channel_id, IncomingMessage(body).read_string()] = body
            channel.message_queue.clear()

    def _next_load(self, player: int) -> list[tuple[uuid.UUID, bytes]]:
        """As many queued messages as fit in one reply. A player quits on a reply that is too large."""
        queued = self._queued[player]
        if not queued:
            return []
        totals = list(accumulate(len(join_frames([message])) for message in queued))
        count = max(1, bisect_right(totals, MAX_OUTGOING_BYTES))
        self._queued[player] = queued[count:]
        if self._queued[player] and not self._warned_of_backlog:
            self._warned_of_backlog = True
            warn(
                "The side channels hold more than the 4 MiB that a player accepts in one step. "
                "The rest follows, in order, with the next steps."
            )
        return queued[:count]

    def deliver(self, data: bytes) -> list[Stat]:
        """Hand each message to its channel, and return the statistics among them."""
        stats = []
        for channel, body in list(split_frames(data)):
            if channel == channels.STATS:
                stats.append(channels.read_stat(body))
            if channel in self._channels:
                self._channels[channel].on_message_received(IncomingMessage(body))
            elif channel != channels.STATS and channel not in self._unknown_channels:
                self._unknown_channels.add(channel)
                warn(
                    f"The game sends messages on the side channel {channel}, which nothing here reads. "
                    "To receive them, pass ul.open a ul.SideChannel with that id in side_channels=."
                )
        return stats
