import shutil
import sys

import pytest

import unitylab as ul
from tests.support.events import events_in, scalars_in
from tests.support.training import SMALL, Match, Salary, same_weights

RETURN = "Environment/Cumulative Reward"


def test_it_logs_the_past_and_then_each_update_without_changing_what_is_learned(tmp_path):
    model, twin = (ul.PPO(ul.open(Salary), rewards=[ul.Extrinsic(strength=2)], **SMALL) for _ in "12")
    model.train(256)
    model.log_to_tensorboard(tmp_path)
    model.train(256)
    twin.train(512)
    assert same_weights(model, twin)
    found, steps = scalars_in(tmp_path), [128, 256, 384, 512]
    assert found[RETURN] == dict.fromkeys(steps, 5)
    assert found["Environment/Episode Length"] == dict.fromkeys(steps, 4)
    assert found["Policy/Extrinsic Reward"] == dict.fromkeys(steps, 10)
    assert found["unitylab/term/salary"] == dict.fromkeys(steps, 1)
    assert found["Policy/Epsilon"][512] == pytest.approx(0.2)
    assert found["Policy/Beta"][512] == pytest.approx(0.005)
    assert list(found["Losses/Value Loss"].values()) == pytest.approx(model.history["value_error"])
    assert list(found["Losses/Policy Loss"].values()) == pytest.approx(abs(model.history["loss/policy"]))
    assert found["Policy/Extrinsic Value Estimate"][512] > found["Policy/Extrinsic Value Estimate"][128]
    (text,) = events_in(tmp_path).Tensors("Hyperparameters/text_summary")
    assert b"buffer_size=128" in text.tensor_proto.string_val[0]


def test_running_the_cell_again_draws_one_curve_and_forks_stay_out_of_it(tmp_path):
    model = ul.PPO(ul.open(Salary), **SMALL)
    for _ in range(2):
        model.log_to_tensorboard(tmp_path)
        model.train(128)
    model.fork().train(128)
    model.log_to_tensorboard(None)
    model.train(128)
    assert list(scalars_in(tmp_path)[RETURN]) == [128, 256]


def test_the_tags_of_sac_signals_and_cloning(tmp_path):
    env = ul.open(Match)
    demos, small = ul.rollout(env, "expert", episodes=8), ul.Network(hidden_units=8)
    signals = [
        ul.GAIL(demos, use_vail=True, network=small),
        ul.Curiosity(network=small),
        ul.RND(network=small),
    ]
    model = ul.SAC(env, rewards=signals, cloning=demos, network=small, steps_per_update=256)
    model.log_to_tensorboard(tmp_path)
    model.train(512)
    losses = "Policy,Value,Q1,Q2,GAIL,GAIL KL,Curiosity Forward,Curiosity Inverse,RND,Pretraining"
    policy = "Gail Reward,Gail Value,Curiosity Reward,Rnd Value,GAIL Expert Estimate,GAIL Beta,Entropy Coeff"
    wanted = {f"Losses/{name} Loss" for name in losses.split(",")}
    assert wanted | {f"Policy/{name}" for name in policy.split(",")} <= scalars_in(tmp_path).keys()


def test_a_folder_that_goes_away_does_not_stop_training(tmp_path):
    model = ul.PPO(ul.open(Salary), **SMALL)
    model.log_to_tensorboard(tmp_path / "log")
    shutil.rmtree(tmp_path / "log")
    with pytest.warns(ul.UnityLabWarning, match="Training goes on") as notices:
        model.train(256)
    assert (len(notices), len(model.history)) == (1, 2)


def test_what_cannot_work_is_refused_at_once(tmp_path, monkeypatch):
    model = ul.PPO(ul.open(Salary), **SMALL)
    (tmp_path / "file").touch()
    with pytest.raises(ul.UnityLabError, match="Cannot write in"):
        model.log_to_tensorboard(tmp_path / "file")
    monkeypatch.setitem(sys.modules, "tensorboard.summary.writer.record_writer", None)
    with pytest.raises(ul.UnityLabError, match="pip install tensorboard"):
        model.log_to_tensorboard(tmp_path)
