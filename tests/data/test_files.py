import os
import stat
import struct
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import unitylab as ul
from tests.support.held_files import hold_open
from unitylab.data.files import replacing

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")


@pytest.fixture
def target(tmp_path):
    (tmp_path / "a.ul").write_bytes(b"old")
    return tmp_path / "a.ul"


@pytest.fixture
def other_group(target):
    groups = [12345] if os.geteuid() == 0 else set(os.getgroups()) - {target.stat().st_gid}
    if not groups:
        pytest.skip("needs a second group")
    os.chown(target, -1, min(groups))
    return min(groups)


def write(path, content=b"new"):
    """Returns the draft's permissions while it was being written."""
    with replacing(path) as file:
        file.write(content)
        return stat.S_IMODE(os.fstat(file.fileno()).st_mode)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@posix
@given(st.integers(0, 0o777).map(lambda mode: mode | 0o200))
def test_permissions_are_kept_and_the_draft_never_has_more(tmp_path_factory, mode):
    path = tmp_path_factory.mktemp("modes") / "a.ul"
    path.touch()
    path.chmod(mode)
    assert write(path) & ~(mode & 0o700) == 0
    assert mode_of(path) == mode


@posix
def test_a_new_file_has_the_usual_permissions(target):
    write(target.with_name("b.ul"))
    assert mode_of(target.with_name("b.ul")) == mode_of(target)


@posix
def test_the_group_is_kept(target, other_group):
    target.chmod(0o640)
    write(target)
    assert (target.stat().st_gid, mode_of(target)) == (other_group, 0o640)


@posix
@pytest.mark.parametrize(("before", "after"), [(0o640, 0o600), (0o664, 0o644), (0o604, 0o600)])
def test_nobody_gains_if_the_group_cannot_be_kept(target, other_group, before, after, monkeypatch):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    target.chmod(before)
    monkeypatch.setattr("os.fchown", refuse)
    write(target)
    assert mode_of(target) == after


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's access lists")
def test_an_access_list_is_kept_and_the_folders_is_not_taken(target):
    entries = [(1, 6, -1), (2, 4, 12345), (4, 0, -1), (16, 4, -1), (32, 0, -1)]  # one other user may read
    access = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(target.parent, "system.posix_acl_default", access)
    except OSError:
        pytest.skip("this file system has no access lists")
    write(target)
    assert "system.posix_acl_access" not in os.listxattr(target)
    os.removexattr(target.parent, "system.posix_acl_default")
    os.setxattr(target, "system.posix_acl_access", access)
    write(target)
    assert os.getxattr(target, "system.posix_acl_access") == access


def test_a_read_only_file_stays_and_the_new_one_is_kept_beside_it(target, monkeypatch):
    target.chmod(0o444)
    monkeypatch.setattr("os.access", lambda path, _: bool(mode_of(path) & 0o200))  # as if not root
    with pytest.raises(ul.UnityLabError, match=r"read-only.*a\.new\.ul"):
        write(target)
    assert contents(target.parent) == {"a.ul": b"old", "a.new.ul": b"new"}


def test_each_file_that_cannot_take_its_place_survives(target, monkeypatch):
    target.chmod(0o600)
    hold_open(monkeypatch, "a.ul")
    for name in ("a.new.ul", "a.new-2.ul"):
        with pytest.raises(ul.UnityLabError, match="may have it open") as caught:
            write(target, name.encode())
        assert str(target.with_name(name)) in str(caught.value)
        assert mode_of(target.with_name(name)) == mode_of(target)
    assert contents(target.parent) == {"a.ul": b"old", "a.new.ul": b"a.new.ul", "a.new-2.ul": b"a.new-2.ul"}


@posix
def test_with_no_room_for_a_longer_name_the_draft_survives(tmp_path, monkeypatch):
    hold_open(monkeypatch, "*.ul")
    with pytest.raises(ul.UnityLabError) as caught:
        write(tmp_path / f"{'a' * 252}.ul")
    (draft,) = tmp_path.iterdir()
    assert draft.read_bytes() == b"new" and str(draft) in str(caught.value)


def test_an_interrupted_write_leaves_only_the_old_file(target):
    with pytest.raises(KeyboardInterrupt), replacing(target) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert contents(target.parent) == {"a.ul": b"old"}


@posix
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ul.UnityLabError, match="a device or a pipe"):
        write(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("suffix", [".ul", ".onnx", ".demo"])
def test_models_and_recordings_are_written_this_way(suffix, tmp_path, monkeypatch):
    with ul.open("Basic") as env:
        model, episodes = ul.PPO(env), ul.rollout(env, "expert", episodes=1)
    save, load = {
        ".ul": (model.save, ul.load),
        ".onnx": (model.export_onnx, ul.OnnxPolicy),
        ".demo": (lambda path: ul.save_demo(episodes, path), ul.load_demo),
    }[suffix]
    path = tmp_path / f"a{suffix}"
    path.touch(0o600)
    private = mode_of(path)
    save(path)
    assert mode_of(path) == private
    hold_open(monkeypatch, path.name)
    with pytest.raises(ul.UnityLabError, match=f"a.new{suffix}"):
        save(path)
    assert type(load(tmp_path / f"a.new{suffix}")) is type(load(path))
