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
_HEADER = struct.Struct(">12x4sIIBB")  # first chunk's type, width, height, bit depth, colour type
_PLANES_BY_COLOUR_TYPE = {0: 1, 2: 3, 4: 2, 6: 4}  # grey, RGB, grey and alpha, RGBA
_BEST_COMPRESSION = 1032  # deflate cannot shrink anything further than this


class Png(NamedTuple):
    """One file, measured but not yet decoded."""

    data: bytes
    planes: int
    height: int
    width: int

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width


def split_pngs(data: bytes) -> list[Png]:
    pngs: list[Png] = []
    start = 0
    while start < len(data) or not pngs:
        end = _end_of_png(data, start)
        pngs.append(_measure(data[start:end]))
        start = end
    return pngs


def _end_of_png(data: bytes, start: int) -> int:
    """Walk the chunks, since the letters IEND can also turn up among compressed pixels."""
    if not data.startswith(_SIGNATURE, start):
        raise WireError("its image is not a PNG")
    position = start + len(_SIGNATURE)
    while True:
        body = position + 4
        checksum = body + 4 + int.from_bytes(data[position:body], "big")
        position = checksum + 4
        if position > len(data):
            raise WireError("its PNG is cut short")
        if zlib.crc32(data[body:checksum]) != int.from_bytes(data[checksum:position], "big"):
            raise WireError("its PNG fails its checksum")
        if data.startswith(b"IEND", body):
            return position


def _measure(data: bytes) -> Png:
    kind, width, height, depth, colour_type = _HEADER.unpack_from(data.ljust(_HEADER.size))
    if kind != b"IHDR" or depth != 8 or colour_type not in _PLANES_BY_COLOUR_TYPE:
        raise WireError("its PNG is not 8-bit grey or colour")
    planes = _PLANES_BY_COLOUR_TYPE[colour_type]
    if max(height, width) > MAX_SIDE:
        raise WireError(f"its PNG is {width}×{height} pixels, and the limit is {MAX_SIDE} a side")
    if planes * height * width > _BEST_COMPRESSION * len(data):
        raise WireError(f"its PNG claims {width}×{height} pixels, more than {len(data)} bytes can hold")
    return Png(data, planes, height, width)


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
            pixels = _pixels(png)
            for plane in wanted:
                out[channel_of_plane[first + plane]] += pixels[:, :, plane]
        first += png.planes
    if out.dtype != np.uint8:
        out /= np.array([255 * len(planes) for planes in sources], np.float32)[:, None, None]


def _pixels(png: Png) -> np.ndarray:
    try:
        with Image.open(io.BytesIO(png.data), formats=["PNG"]) as image:
            if image.size != (png.width, png.height):
                raise ValueError("it has two headers")
            return np.asarray(image).reshape(png.height, png.width, png.planes)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise WireError(f"its PNG cannot be decoded ({error})") from error


def encode_pngs(image: Array) -> tuple[bytes, list[int]]:
    """A uint8 (C, H, W) image → PNG data and the channel mapping that restores it exactly."""
    channels = len(image)
    padding = -channels % 3
    planes = np.pad(image, [(0, padding), (0, 0), (0, 0)], mode="edge")  # so that grey looks grey
    buffer = io.BytesIO()
    for first in range(0, len(planes), 3):
        Image.fromarray(np.moveaxis(planes[first : first + 3], 0, -1)).save(buffer, "PNG")
    return buffer.getvalue(), [*range(channels), *[-1] * padding]
