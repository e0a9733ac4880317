"""The strict player's bytes: messages, observations and side channels. It shares no code with the product."""

import random
import struct
import zlib
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

ENGINE = "e951342c-4f7e-11ea-b238-784f4387d1f7"
PARAMETERS = "534c891e-810f-11ea-a9d0-822485860400"
STATS = "a1d8f7b7-cec8-50f9-b78b-d3e165a78520"
PROPERTIES = "60ccf7d0-4f7e-11ea-b238-784f4387d1f7"
ANALYTICS = "b664a4a9-d86f-5a5f-95cb-e8353a7e8356"


class Misapplied(Exception):
    """Unity would throw here, or carry on doing the wrong thing."""


_KEPT = []  # protobuf 4 crashes on a field whose class has been garbage-collected


def _message_class():
    """The product declares packed fields as bytes. Here they are the lists that Unity declares."""
    field = descriptor_pb2.FieldDescriptorProto
    lists = dict.fromkeys(["data", "vector_actions_deprecated", "continuous_actions"], field.TYPE_FLOAT)
    lists["action_mask"] = field.TYPE_BOOL
    described = (Path(__file__).parents[2] / "unitylab/wire/messages.binpb").read_bytes()
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(described).file:
        for message in [each for outer in file.message_type for each in (outer, *outer.nested_type)]:
            for member in message.field:
                if member.name in lists:
                    member.type, member.label = lists[member.name], field.LABEL_REPEATED
        pool.Add(file)
        for outer in pool.FindFileByName(file.name).message_types_by_name.values():
            _KEPT.extend(map(message_factory.GetMessageClass, [outer, *outer.nested_types]))
    name = "communicator_objects.UnityMessageProto"
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


UnityMessage = _message_class()


def serialized(fields):
    """Protobuf 4 takes no dict as the value in a map, so the agents go in afterwards."""
    output = fields.get("unity_output", {}).get("rl_output", {})
    infos = output.pop("agentInfos", {})
    message = UnityMessage(**fields)
    if "rl_output" in fields.get("unity_output", {}):
        message.unity_output.rl_output.SetInParent()
        output["agentInfos"] = infos
    for key, listed in infos.items():
        entry = message.unity_output.rl_output.agentInfos[key]
        entry.CopyFrom(type(entry)(**listed))
    return message.SerializeToString()


def pixel(agent, channel, row, column):
    """What a camera shows, as a byte. Swapping any two arguments changes the picture."""
    return (agent * 31 + channel * 53 + row * 17 + column * 5) % 200


def png(height, width, colour_at):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    rows = [bytes([0, *(v for x in range(width) for v in colour_at(y, x))]) for y in range(height)]
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"".join(rows))) + chunk(b"IEND", b"")


def floats(name, values, shape=None, properties=(1,)):
    shape = shape or [len(values)]
    return {"name": name, "shape": shape, "dimension_properties": properties, "float_data": {"data": values}}


def camera(settings, agent, package, able, flat=False, extra_pixels=0):
    """`settings` has `shape`, as (C, H, W), and optionally:

    png          False for floats
    grey         each channel is one stacked grey frame
    mapping      whether a channel mapping is sent
    unspecified  the axes have no dimension properties
    turned_for   the id of an agent whose height and width are swapped
    """
    channels, height, width = settings["shape"]
    channels_first = package >= (3, 0, 0)
    if settings.get("turned_for") == agent:
        height, width = width, height
    grey = settings.get("grey", channels == 1)

    def value(c, y, x):
        return 128 if flat else pixel(agent, c, y, x)

    def colour(file, y, x):
        if grey:  # the file is in colour all the same, and the grey level is the mean of its planes
            level = value(file, y, x)
            return [level] * 3 if flat else [level + 2 * min(level, 9), *[level - min(level, 9)] * 2]
        return [value(c, y, x) if c < channels else 0 for c in range(3 * file, 3 * file + 3)]

    shape = [channels, height, width] if channels_first else [height, width, channels]
    properties = (1, 2, 2) if channels_first else (2, 2, 1)
    if settings.get("unspecified"):
        properties = (0, 0, 0)
    files = channels if grey else -(-channels // 3)
    if (
        not settings.get("png", True)
        or (files > 1 and not able("concatenatedPngObservations"))
        or (grey and files > 1 and not able("compressedChannelMapping"))
    ):
        cells = [(c, y, x) for c in range(channels) for y in range(height) for x in range(width)]
        if package <= (4, 0, 0):  # whichever shape it declares
            cells.sort(key=lambda cell: (cell[1], cell[2], cell[0]))
        return floats("camera", [value(*cell) / 255 for cell in cells], shape, properties)

    mapping = []
    if settings.get("mapping", grey and files > 1):
        mapping = [p // 3 if grey else p if p < channels else -1 for p in range(3 * files)]
    sides = height + extra_pixels, width + extra_pixels
    data = b"".join(png(*sides, lambda y, x, file=file: colour(file, y, x)) for file in range(files))
    return {
        "name": "camera",
        "shape": shape,
        "dimension_properties": properties,
        "compression_type": 1,
        "compressed_data": data,
        "compressed_channel_mapping": mapping,
    }


def _swapped(guid):
    """.NET stores the first three groups of a GUID backwards."""
    return guid[3::-1] + guid[5:3:-1] + guid[7:5:-1] + guid[8:]


def frame(channel, body):
    return _swapped(bytes.fromhex(channel.replace("-", ""))) + struct.pack("<i", len(body)) + body


def text(value):
    return struct.pack("<i", len(value)) + value.encode("ascii")


class Reader:
    def __init__(self, data):
        self.data = data

    def take(self, size):
        if not 0 <= size <= len(self.data):
            raise Misapplied(f"side-channel data has {len(self.data)} bytes left where {size} are needed")
        taken, self.data = self.data[:size], self.data[size:]
        return taken

    def int(self):
        return struct.unpack("<i", self.take(4))[0]

    def float(self):
        return struct.unpack("<f", self.take(4))[0]

    def text(self):
        return self.take(self.int()).decode("ascii")


class SideChannels:
    def __init__(self, options, note):
        self.options, self.note = options, note
        self.engine = {"time_scale": 1.0, "capture_frame_rate": 0}
        self.parameters = {}  # name → a function that draws a value
        self.outbox = b""

    def send(self, channel, body):
        self.outbox += frame(channel, body)

    def receive(self, data):
        frames = Reader(data)
        while frames.data:
            digits = _swapped(frames.take(16)).hex()
            channel = "-".join([digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]])
            body = Reader(frames.take(frames.int()))
            if channel == ENGINE:
                self._configure(body)
            elif channel == PARAMETERS:
                self._set_parameter(body)
            elif channel == PROPERTIES:  # the game answers each with its double
                key, value = body.text(), body.float()
                self.note("property", key=key, value=value)
                self.send(PROPERTIES, text(f"twice {key}") + struct.pack("<f", 2 * value))
            elif channel == STATS:
                raise Misapplied("statistics only travel from the player")
            else:
                payload = body.take(len(body.data))
                known = channel in self.options["echo"]
                kind = "analytics" if channel == ANALYTICS else "message" if known else "dropped"
                self.note(kind, channel=channel, payload=payload.hex())
                if known:
                    self.send(channel, payload)
            if body.data:
                raise Misapplied(f"{len(body.data)} bytes of a frame for {channel} are never read")

    def _configure(self, body):
        kind = body.int()
        names = ["width", "quality_level", "time_scale", "target_frame_rate", "capture_frame_rate"]
        if not 0 <= kind < len(names):
            raise Misapplied(f"there is no engine setting {kind}")
        setting = {names[kind]: max(1.0, body.float()) if kind == 2 else body.int()}
        if kind == 0:
            setting["height"] = body.int()
        self.engine.update(setting)
        self.note("engine", **setting)

    def _set_parameter(self, body):
        key, kind = body.text(), body.int()
        if kind == 0:
            value = body.float()
            self.parameters[key] = lambda: value
            return self.note(
                "companion" if key.startswith("unitylab/") else "parameter", key=key, value=value
            )
        seed, sampler = body.int(), body.int()
        if kind != 1 or sampler not in (0, 1, 2):
            raise Misapplied(f"the parameter {key} has type {kind} and sampler {sampler}")
        numbers = [body.float() for _ in range(body.int() if sampler == 2 else 2)]
        rng, ranges = random.Random(seed), list(zip(numbers[::2], numbers[1::2], strict=True))
        self.parameters[key] = [
            lambda: rng.uniform(*numbers),
            lambda: rng.gauss(*numbers),
            lambda: rng.uniform(*rng.choices(ranges, [high - low for low, high in ranges])[0]),
        ][sampler]
        return self.note("parameter", key=key, seed=seed, sampler=sampler, numbers=numbers)
