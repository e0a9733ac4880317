"""`unitylab companion`, and the notes that `unitylab player` sends."""

import numpy as np
import pytest

import unitylab as ul
from unitylab.cli.main import main


def stand_in(folder, scene, *flags):
    assert main(["player", scene, "--write-build", str(folder / "Game.x86_64"), *flags]) == 0
    return folder / "Game.x86_64"


@pytest.mark.parametrize("scene", ["3DBall", "PushBlock"])
def test_terms_and_labels_are_the_scenes_own(tmp_path, scene):
    with ul.open(stand_in(tmp_path, scene), graphics="none") as env:
        twin = ul.open(scene)
        assert repr(env).splitlines()[1:] == repr(twin).splitlines()[1:]
        ours, theirs = (ul.rollout(one, "idle", max_steps=40, episodes=12) for one in (env, twin))
        assert ours.term_names() == theirs.term_names()
        for name in theirs.term_names():
            assert ours.term_returns(name) == pytest.approx(theirs.term_returns(name))
        assert (ours[0].picture() is not None) == (scene == "PushBlock")


@pytest.mark.parametrize(("flags", "options"), [(["--no-notes"], {}), ([], {"notes": False})])
def test_either_side_can_do_without(tmp_path, flags, options):
    with ul.open(stand_in(tmp_path, "3DBall", *flags), graphics="none", **options) as env:
        assert list(env.step().decisions.terms) == ["other"] and env.picture() is None


def test_a_camera_runs_only_while_somebody_looks_and_never_in_training(tmp_path):
    def filmed(env):
        decisions = env.step().decisions
        return decisions.agent_id[np.flatnonzero([bool(one) for one in decisions.snapshot.get("frame", ())])]

    with ul.open(stand_in(tmp_path, "3DBall"), graphics="none", players=2) as env:
        assert not len(filmed(env)) and env.picture(5) is None
        assert filmed(env).tolist() == [5] and env.picture(5).shapes[-1].kind == "image"
        assert [len(filmed(env)) for _ in range(60)][-1] == 0
        env.picture(4)
        with pytest.warns(ul.UnityLabWarning, match="too few"):
            ul.PPO(env).train(50)
        assert not len(filmed(env))


def test_the_file_goes_under_assets_once_and_an_edited_one_is_kept(tmp_path, capsys):
    (tmp_path / "Assets" / "Scripts").mkdir(parents=True)
    path = tmp_path / "Assets" / "Scripts" / "UnityLab.cs"
    assert main(["companion", str(path.parent)]) == 0 and "class UnityLab " in path.read_text()
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert main(["companion", str(tmp_path)]) == 0 and list(tmp_path.rglob("*.cs")) == [path]
    assert main(["companion", str(tmp_path / "Assets")]) == 0 and list(tmp_path.rglob("*.cs")) == [path]
    assert "no Unity project" not in capsys.readouterr().out
    path.write_text("// mine")
    assert main(["companion", str(tmp_path)]) == 1 and "--force" in capsys.readouterr().err
    assert path.read_text() == "// mine"
    assert main(["companion", str(tmp_path), "--force"]) == 0 and "class UnityLab " in path.read_text()
    assert main(["companion", str(tmp_path / "Typo")]) == 0 and "no Unity project" in capsys.readouterr().out
    assert main(["companion", str(tmp_path / "Typo" / "UnityLab.cs" / "below")]) == 1
