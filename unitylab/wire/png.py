"""Camera observations as Unity compresses them: whole PNG files back to back, three channels in each."""

import io
import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from unitylab.data.columns import Array
from unitylab.wire.errors import WireError

MAX_SIDE = 8192
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER = struct.Struct(">IIBBHB")  # width, height, bit depth, colour type, methods (always 0), interlacing
_MODES = {0: "L", 2: "RGB", 4: "LA", 6: "RGBA"}  # by colour type, a letter for each plane
_BEST_COMPRESSION = 1032  # deflate cannot shrink anything further than this


class Png(NamedTuple):
    """One file, measured but not yet decoded."""

    compressed: bytes
    mode: str
    height: int
    width: int
    interlaced: int

    @property
    def planes(self) -> int:
        return len(self.mode)

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width


def split_pngs(data: bytes) -> list[Png]:
    pngs: list[Png] = []
    start = 0
    while start < len(data) or not pngs:
        chunks, end = _chunks(data, start)
        pngs.append(_measure(chunks, end - start))
        start = end
    return pngs


def _chunks(data: bytes, start: int) -> tuple[list[tuple[bytes, bytes]], int]:
    """The type and body of each chunk of the file at `start`, and where that file ends."""
    if not data.startswith(_SIGNATURE, start):
        raise WireError("its image is not a PNG")
    chunks: list[tuple[bytes, bytes]] = []
    position = start + len(_SIGNATURE)
    while True:
        checksum = position + 8 + int.from_bytes(data[position : position + 4], "big")
        kind, body = data[position + 4 : position + 8], data[position + 8 : checksum]
        position = checksum + 4
        if position > len(data):
            raise WireError("its PNG is cut short")
        if zlib.crc32(body, zlib.crc32(kind)) != int.from_bytes(data[checksum:position], "big"):
            raise WireError("its PNG fails its checksum")
        if kind == b"IEND":
            return chunks, position
        chunks.append((kind, body))


def _measure(chunks: list[tuple[bytes, bytes]], file_size: int) -> Png:
    kind, header = chunks[0] if chunks else (b"", b"")
    width, height, depth, colour_type, method, interlaced = _HEADER.unpack_from(header.ljust(_HEADER.size))
    if kind != b"IHDR" or depth != 8 or colour_type not in _MODES:
        raise WireError("its PNG is not 8-bit grey or colour")
    if max(height, width) > MAX_SIDE:
        raise WireError(f"its PNG is {width}×{height} pixels, and the limit is {MAX_SIDE} a side")
    mode = _MODES[colour_type]
    if len(mode) * height * width > _BEST_COMPRESSION * file_size:
        raise WireError(f"its PNG claims {width}×{height} pixels, more than {file_size} bytes can hold")
    if method or interlaced > 1 or any(kind == b"IHDR" for kind, _ in chunks[1:]):
        raise WireError("its PNG cannot be decoded (it has two headers, or an unknown method)")
    compressed = b"".join([body for kind, body in chunks if kind == b"IDAT"])
    return Png(compressed, mode, height, width, interlaced)


def planes_of_channels(planes: int, channels: int, mapping: Sequence[int]) -> list[list[int]]:
    """For each channel of the observation, the decoded planes whose mean it is."""
    if channels > planes:
        raise WireError(f"it declares {channels} channels, but its PNG data has only {planes}")
    if not mapping:
        return [[0, 1, 2]] if channels == 1 and planes >= 3 else [[plane] for plane in range(channels)]
    if len(mapping) != planes or set(mapping) - {-1} != set(range(channels)):
        raise WireError(f"its channel mapping does not turn {planes} planes into {channels} channels")
    sources: list[list[int]] = [[] for _ in range(channels)]
    for plane, channel in enumerate(mapping):
        if channel >= 0:
            sources[channel].append(plane)
    return sources


def decode_pngs(pngs: Sequence[Png], sources: list[list[int]], out: Array) -> None:
    """Fill the zeros of `out` (C, H, W): with bytes if it is uint8 (one plane a channel), else with 0–1."""
    channel_of_plane = {plane: channel for channel, planes in enumerate(sources) for plane in planes}
    first = 0
    for png in pngs:
        wanted = [plane for plane in range(png.planes) if first + plane in channel_of_plane]
        if wanted:
            pixels = pixels_of(png)
            for plane in wanted:
                out[channel_of_plane[first + plane]] += pixels[:, :, plane]
        first += png.planes
    if out.dtype != np.uint8:
        out /= np.array([255 * len(planes) for planes in sources], np.float32)[:, None, None]


def pixels_of(png: Png) -> np.ndarray:
    """Straight from Pillow's decoder. `Image.open` would walk the chunks again, which doubles the time."""
    size = png.width, png.height
    try:
        image = Image.frombytes(png.mode, size, png.compressed, "zip", png.mode, png.interlaced)
    except (OSError, ValueError) as error:
        raise WireError(f"its PNG cannot be decoded ({error})") from error
    return np.frombuffer(image.tobytes(), np.uint8).reshape(png.height, png.width, png.planes)


def encode_pngs(image: Array, level: int) -> tuple[bytes, list[int]]:
    """A uint8 (C, H, W) image → PNG data at zlib's `level`, and the channel mapping that restores it."""
    channels = len(image)
    padding = -channels % 3
    planes = image.take(range(channels + padding), axis=0, mode="clip")  # repeated, so that grey looks grey
    buffer = io.BytesIO()
    for first in range(0, len(planes), 3):
        Image.fromarray(np.moveaxis(planes[first : first + 3], 0, -1)).save(
            buffer, "PNG", compress_level=level
        )
    return buffer.getvalue(), [*range(channels), *[-1] * padding]
