"""From an ONNX file, and any files of weights beside it, to one graph in memory."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from unitylab.data.errors import FileFormatError
from unitylab.data.extras import import_extra
from unitylab.data.git_lfs import refuse_pointer

PURPOSE = "Running an ONNX model"
REMEDY = "Use a file from ML-Agents' trainer or from model.export_onnx(…)."
MAX_WEIGHT_BYTES = 2**31 - 1  # the most that one protobuf message holds


def read_graph(path: Path) -> Any:
    """An `onnx.ModelProto` with all of its weights inside."""
    if path.suffix.lower() == ".nn":
        raise FileFormatError(
            f"{path} is in Barracuda's own .nn format, which only Unity reads. Use an .onnx file instead."
        )
    onnx = import_extra("onnx", PURPOSE)
    decode_error = import_extra("google.protobuf.message", PURPOSE).DecodeError
    try:
        data = path.read_bytes()
        refuse_pointer(path, data, "an ONNX file")
        graph = onnx.ModelProto.FromString(data)
        if not graph.graph.node:
            raise FileFormatError(f"{path} is empty, or is not an ONNX file. {REMEDY}")
        _take_in_weights(graph, path)
    except OSError as error:
        raise FileFormatError(
            f"Cannot read {error.filename or path}: {error.strerror}. Check the path."
        ) from error
    except (decode_error, ValueError) as error:
        raise FileFormatError(f"{path} is damaged, or is not an ONNX file. {REMEDY}") from error
    return graph


def _take_in_weights(graph: Any, path: Path) -> None:
    """Left to onnxruntime, they would be looked for in the working directory."""
    places = [(tensor, *_place(tensor, path)) for tensor in _tensors(graph) if tensor.data_location]
    if (total := sum(length for *_, length in places)) > MAX_WEIGHT_BYTES:
        raise FileFormatError(f"{path} has {total:,} bytes of weights, and the limit is 2 GiB. {REMEDY}")
    for tensor, source, offset, length in places:
        with source.open("rb") as file:
            file.seek(offset)
            tensor.raw_data = file.read(length)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")


def _place(tensor: Any, path: Path) -> tuple[Path, int, int]:
    """The file, offset and length of a tensor's bytes."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    source = _weights_file(path, entries.get("location", ""))
    size, offset = source.stat().st_size, int(entries.get("offset", 0))
    length = int(entries.get("length", size - offset))
    if min(offset, length) < 0 or offset + length > size:
        raise FileFormatError(
            f"{source} has {size:,} bytes, but {path.name} expects weights at {offset:,} to "
            f"{offset + length:,}. It is cut short, or belongs to another model. Copy both files again."
        )
    return source, offset, length


def _weights_file(path: Path, location: str) -> Path:
    folder = path.parent.resolve()
    # ML-Agents' final Name.onnx is a copy of the last checkpoint in Name/, whose weights stay behind there.
    for base in (folder, folder / path.stem):
        source = (base / location).resolve()
        if not source.is_relative_to(folder):
            raise FileFormatError(
                f"{path} points to weights outside its own folder ({location!r:.200}), which are never "
                "opened. Export it as a single file, or with its weights beside it."
            )
        if source.is_file():
            with source.open("rb") as file:
                refuse_pointer(source, file.read(100), "a file of weights")
            return source
    raise FileFormatError(
        f"{path} keeps its weights in {location!r:.200}, which is missing. Copy that file into {folder}, "
        "under that very name."
    )


def _tensors(message: Any) -> Iterator[Any]:
    """Every tensor, at any depth: they also sit in attributes, subgraphs and functions."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors(child)
