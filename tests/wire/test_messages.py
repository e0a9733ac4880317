import struct

from google.protobuf import descriptor_pb2, descriptor_pool

from protos.build import compile_to
from unitylab.wire import messages


def test_the_shipped_descriptors_match_the_sources(tmp_path):
    compile_to(tmp_path / "fresh.binpb")
    fresh = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "fresh.binpb").read_bytes())
    assert fresh == messages.DESCRIPTORS, "run `python protos/build.py`"


def test_the_default_pool_stays_free_for_mlagents():
    assert messages.AgentInfo.DESCRIPTOR.file.pool is not descriptor_pool.Default()


def test_fields_declared_as_bytes_read_unitys_packed_numbers():
    floats = struct.pack("<2f", 0.5, -1.0)
    action = messages.AgentAction.FromString(b"\x32\x08" + floats + b"\x3a\x02\x01\x04")
    assert action.continuous_actions == floats
    assert action.discrete_actions == [1, 4]
    assert messages.AgentInfo.FromString(b"\x5a\x03\x00\x01\x00").action_mask == b"\x00\x01\x00"
