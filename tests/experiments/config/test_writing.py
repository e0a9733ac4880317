"""An old configuration, written in today's layout."""

import json
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unitylab as ul
from tests.experiments.config.test_config import FULL, PARSE
from tests.experiments.config.test_odd_sections import USERS
from tests.experiments.config.test_old_layouts import CURRICULUM, FLAT
from tests.support.peer import peer, run_in_peer  # noqa: F401
from unitylab.cli.main import main

pytestmark = pytest.mark.filterwarnings("error::unitylab.UnityLabWarning")

OLD = """\
default:
    trainer: ppo
    batch_size: 256
    gamma: 0.9
    max_steps: 5.0e4
    use_recurrent: false
    memory_size: 64
Läufer:
    batch_size: 256
    use_recurrent: true
    use_curiosity: true
    curiosity_enc_size: 32
"""
NEW = """\
default_settings:
  trainer_type: ppo
  hyperparameters:
    batch_size: 256
  reward_signals:
    extrinsic:
      gamma: 0.9
  max_steps: 50000

behaviors:
  Läufer:
    trainer_type: ppo
    network_settings:
      memory:
        memory_size: 64
    reward_signals:
      curiosity:
        gamma: 0.9
        strength: 0.01
        network_settings:
          hidden_units: 32
"""
CLONING = """\
default: {trainer: ppo, pretraining: {demo_path: a.demo, num_epoch: 9}, learning_rate_schedule: constant}
Own: {pretraining: {demo_path: b.demo}, learning_rate_schedule: linear}
None: {pretraining: null}
"""


def read(folder, text, **more):
    (folder / "old.yaml").write_text(text, encoding="utf-8")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ul.UnityLabWarning)
        return ul.read_config(folder / "old.yaml", **more)


def test_the_command_writes_only_what_was_chosen(tmp_path):
    config = read(tmp_path, OLD)
    assert main(["convert", str(tmp_path / "old.yaml"), str(tmp_path / "new.yaml")]) == 0
    assert (tmp_path / "new.yaml").read_text(encoding="utf-8") == config.to_yaml(short=True) == NEW
    assert ul.read_config(tmp_path / "new.yaml") == config


def test_no_file_is_overwritten_unasked(tmp_path, capsys):
    config, old = read(tmp_path, OLD), tmp_path / "old.yaml"
    with pytest.raises(ul.UnityLabError, match="overwrite=True"):
        config.save(old)
    assert main(["convert", str(old), str(old)]) == 1
    assert "--force" in capsys.readouterr().err
    assert old.read_text(encoding="utf-8") == OLD
    assert main(["convert", str(old), str(old), "--force"]) == 0
    assert old.read_text(encoding="utf-8") == NEW


def with_parameters(folder):
    (folder / "Läufer.json").write_text(json.dumps(CURRICULUM))
    (folder / "samplers.yaml").write_text("mass: {sampler-type: uniform, min_value: 1, max_value: 2}")
    return {"curriculum": folder / "Läufer.json", "sampler": folder / "samplers.yaml"}


def test_curricula_and_samplers_move_into_the_file(tmp_path):
    more = with_parameters(tmp_path)
    config = read(tmp_path, OLD, **more)
    flags = [f"--{flag}={path}" for flag, path in more.items()]
    assert main(["convert", str(tmp_path / "old.yaml"), str(tmp_path / "new.yaml"), *flags]) == 0
    assert ul.read_config(tmp_path / "new.yaml") == config
    assert list(config.environment_parameters) == ["mass", "height"]


@pytest.mark.parametrize("short", [False, True])
@pytest.mark.parametrize("text", [FULL, CLONING, "behaviors: {}"], ids=["today", "cloning", "nothing"])
def test_both_forms_read_back_the_same(tmp_path, text, short):
    config = read(tmp_path, text)
    for one in (config, config.overridden({})):
        assert read(tmp_path, one.to_yaml(short=short)) == config


@pytest.mark.parametrize("other", ["{trainer: sac}", "{trainer: imitation}", "{reward_signals: {rnd: }}"])
def test_a_default_that_would_change_the_meaning_becomes_a_comment(tmp_path, other):
    config = read(tmp_path, f"default: {{trainer: ppo, max_steps: 77}}\nOther: {other}")
    with pytest.warns(ul.UnityLabWarning, match="default_settings is only a comment"):
        config.save(tmp_path / "new.yaml")
    assert "#     max_steps: 77" in (tmp_path / "new.yaml").read_text()
    again = ul.read_config(tmp_path / "new.yaml")
    assert again.behaviors == (config.behaviors or {"default": config.default_settings})
    with pytest.raises(ul.UnityLabError, match="no settings"):
        again.settings_for("Unlisted")


CHOICES = {
    "trainer": ["ppo", "sac"],
    "batch_size": [128, 1024],
    "beta": [0.005, 0],
    "steps_per_update": [1, 4],
    "learning_rate_schedule": ["linear", "constant"],
    "max_steps": ["5.0e5", 10],
    "normalize": [True, False],
    "use_recurrent": [True, False],
    "use_curiosity": [True, False],
    "gamma": [0.99, 0.5],
    "self_play": [None, {}, {"save_steps": 5}],
    "pretraining": [None, {"demo_path": "a"}, {"demo_path": "a", "batch_size": 4}],
    "reward_signals": [
        {"extrinsic": None},
        {"extrinsic": {}, "gail": {"demo_path": "a", "encoding_size": 8}},
    ],
}
BLOCKS = st.fixed_dictionaries({}, optional={key: st.sampled_from(one) for key, one in CHOICES.items()})


@settings(max_examples=60)
@given(BLOCKS, BLOCKS)
def test_any_flat_behaviour_keeps_its_settings(tmp_path_factory, default, own):
    folder = tmp_path_factory.getbasetemp()
    config = read(folder, json.dumps({"default": {"trainer": "ppo"} | default, "Own": own}))
    text = config.to_yaml(short=True)
    again = read(folder, text)
    assert again.behaviors == config.behaviors
    assert again.default_settings == (None if text.startswith("#") else config.default_settings)


@pytest.mark.slow
def test_ml_agents_reads_the_same_values(peer, tmp_path):  # noqa: F811
    texts = [FLAT, FULL, CLONING, OLD + "Other: {trainer: sac, steps_per_update: 4}"]
    texts += [(USERS / name).read_text() for name in ("cloning-sections.yaml", "encoder-default.yaml")]
    configs = [*(read(tmp_path, text) for text in texts), read(tmp_path, OLD, **with_parameters(tmp_path))]
    files = [tmp_path / f"new{number}.yaml" for number in range(len(configs))]
    for config, file in zip(configs, files, strict=True):
        file.write_text(config.to_yaml(short=True), encoding="utf-8")
    run_in_peer(peer, PARSE, *files, cwd=tmp_path)
    theirs = json.loads((tmp_path / "parsed.json").read_text())
    for config, file, parsed in zip(configs, files, theirs, strict=True):
        assert parsed["behaviors"] == config.model_dump(mode="json")["behaviors"]
        assert parsed == ul.read_config(file).model_dump(mode="json")
