"""The protobuf classes of `protos/`, built from a descriptor set.

Generated stubs would tie us to one release of protobuf, and would register their names in the default pool,
where they clash with those of `mlagents_envs`. A private pool has neither problem.
"""

from collections.abc import Iterator, Mapping
from importlib import resources
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# An instance of one of the classes below. They are made at run time, so a type checker cannot see inside.
Message: TypeAlias = Any

DESCRIPTORS = descriptor_pb2.FileDescriptorSet.FromString(
    resources.files("unitylab.wire").joinpath("messages.binpb").read_bytes()
)
_pool = descriptor_pool.DescriptorPool()
for _file in DESCRIPTORS.file:
    _pool.Add(_file)


def _classes_of(kinds: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for kind in kinds.values():
        yield kind.full_name, message_factory.GetMessageClass(kind)
        yield from _classes_of(kind.nested_types_by_name)


# All are kept, used or not: protobuf 4 crashes on a field whose class has been garbage-collected.
_classes = {
    name: made
    for file in DESCRIPTORS.file
    for name, made in _classes_of(_pool.FindFileByName(file.name).message_types_by_name)
}


def _message_class(name: str) -> Any:
    return _classes[f"communicator_objects.{name}Proto"]


UnityMessage = _message_class("UnityMessage")
BrainParameters = _message_class("BrainParameters")
AgentInfo = _message_class("AgentInfo")
AgentAction = _message_class("AgentAction")
Observation = _message_class("Observation")
DemonstrationMeta = _message_class("DemonstrationMeta")
AgentInfoActionPair = _message_class("AgentInfoActionPair")


def varint(number: int) -> bytes:
    """A length or a tag as protobuf writes it: seven bits a byte, the lowest first."""
    digits = bytearray()
    while number >= 0x80:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number])
