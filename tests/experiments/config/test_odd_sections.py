"""One section that cannot be used costs no other, and its behaviour never trains by the default."""

import pickle
from pathlib import Path

import pytest

import unitylab as ul
from unitylab.cli.main import main
from unitylab.experiments.config.schema import Config

pytestmark = pytest.mark.filterwarnings("error::unitylab.UnityLabWarning")

USERS = Path(__file__).with_name("users")
FLAT = "default: {trainer: ppo, batch_size: 32, buffer_size: 64, max_steps: 64}\nRunner: {hidden_units: 8}\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "c.yaml").write_text(text, encoding="utf-8")
        return ul.read_config(tmp_path / "c.yaml")

    return read


def test_sections_of_the_removed_cloning_trainers_are_left_out(read):
    with pytest.warns(ul.UnityLabWarning, match=r"(?s)'PupilBrain'.*line 13.*'CopyBrain'.*line 18") as caught:
        config = ul.read_config(USERS / "cloning-sections.yaml")
    assert (len(caught), list(config.behaviors)) == (1, ["RunnerBrain"])
    runner = config.settings_for("RunnerBrain")
    assert (runner.trainer_type, runner.max_steps, runner.network_settings.hidden_units) == (
        "ppo",
        300_000,
        96,
    )
    assert (runner.hyperparameters.batch_size, runner.hyperparameters.buffer_size) == (128, 4096)
    assert config.settings_for("Other").hyperparameters.batch_size == 512
    for_a_worker = Config().overridden(config.model_dump(mode="json"))
    for copy in (
        config,
        config.overridden({"debug": True}),
        pickle.loads(pickle.dumps(config)),
        for_a_worker,
    ):
        for name in ("PupilBrain", "CopyBrain?team=1"):
            with pytest.raises(ul.UnityLabError, match=r"ul\.BC"):
                copy.settings_for(name)
    with pytest.raises(ul.UnityLabError, match="no settings for the behaviour 'PupilBrain'"):
        read(config.to_yaml()).settings_for("PupilBrain")
    assert list(config.overridden({"behaviors": {"PupilBrain": {}}}).left_out) == ["CopyBrain"]


def test_a_file_with_only_cloning_points_to_bc():
    with pytest.raises(ul.UnityLabError, match=r"line 2: .*'offline_bc'\. Use ul\.BC") as raised:
        ul.read_config(USERS / "all-offline-bc.yaml")
    assert len(str(raised.value).splitlines()) == 1


def test_the_encoder_named_default_is_simple():
    runner, watcher = ul.read_config(USERS / "encoder-default.yaml").behaviors.values()
    network = runner.network_settings
    assert (network.vis_encode_type, network.hidden_units, runner.hyperparameters.batch_size) == (
        "simple",
        48,
        256,
    )
    assert watcher.network_settings.vis_encode_type == "resnet"


@pytest.mark.parametrize(
    ("section", "why"),
    [
        ("{trainer: online_bc, brain_to_imitate: Coach}", "ul.BC"),
        ("{trainer: dqn}", "'dqn' is unknown"),
        ("{batch_size: big}", "batch_size cannot be 'big'"),
        ("{use_recurrent: maybe}", "true or false"),
        ("{reward_signals: {gail: {strength: 1}}}", "demo_path is missing"),
        ("Nobody", "the name of a section"),
        ("3DBall", "the name of a section"),
        ("[1]", "key: value"),
    ],
)
def test_an_odd_flat_section_is_refused_only_for_its_game(read, section, why):
    with pytest.warns(ul.UnityLabWarning, match=f"'3DBall' is left out.*line 3: .*{why}"):
        config = read(f"{FLAT}3DBall: {section}")
    assert config.behaviors == read(FLAT).behaviors
    with ul.open("3DBall", agents=2) as env, pytest.raises(ul.UnityLabError, match=f"'3DBall'.*{why}"):
        ul.from_config(config, env)


def test_a_default_that_is_left_out_trains_nobody(read):
    with pytest.warns(ul.UnityLabWarning, match="'default' is left out"):
        config = read("default: {trainer: offline_bc, batch_size: 8}\nRunner: {trainer: ppo}")
    assert config.settings_for("Runner").hyperparameters.batch_size == 8
    with pytest.raises(ul.UnityLabError, match=r"'Other'.*offline_bc"):
        config.settings_for("Other")


def test_a_plugins_trainer_in_todays_layout_is_left_out(read):
    text = "default_settings: {}\nbehaviors: {A: {trainer_type: dqn, hyperparameters: {gamma: 1}}, B: {}}"
    with pytest.warns(ul.UnityLabWarning, match="'A' is left out"):
        config = read(text)
    assert list(config.behaviors) == ["B"]
    with pytest.raises(ul.UnityLabError, match="'dqn' is unknown"):
        config.settings_for("A")


def test_a_file_cannot_set_left_out(read):
    with pytest.raises(ul.UnityLabError, match="line 2: 'left_out' is not a key"):
        read("behaviors: {A: }\nleft_out: {B: why}")


@pytest.mark.parametrize("section", ["{self_play: {window: 0}}", "{pretraining: {demo_path: gone.demo}}"])
@pytest.mark.parametrize(("name", "status"), [("Tennis", 0), ("3DBall", 1)])
def test_a_run_stops_only_for_a_section_that_its_game_needs(tmp_path, capsys, section, name, status):
    (tmp_path / "c.yaml").write_text(f"{FLAT}{name}: {section}")
    assert main(["learn", str(tmp_path / "c.yaml"), "--env=3DBall", f"--results-dir={tmp_path}"]) == status
    assert f"needs one of these sections.\n{name}: " in capsys.readouterr().err
    assert (tmp_path / "ppo" / "3DBall.onnx").exists() == (status == 0)


def test_a_section_can_name_another(read):
    config = read(f"{FLAT}Goalie: Keeper\nKeeper: Runner\nPlain: default\nEmpty:")
    assert config.behaviors["Goalie"] == config.behaviors["Keeper"] == config.behaviors["Runner"]
    assert config.behaviors["Plain"] == config.behaviors["Empty"] == config.default_settings


def test_named_sections_count_towards_the_limit(read):
    with pytest.raises(ul.UnityLabError, match="which is the limit"):
        read(f"A: {{trainer: ppo, x: [{'1, ' * 500}]}}\n" + "".join(f"B{n}: A\n" for n in range(200)))


def test_a_section_in_todays_layout_can_stand_among_flat_ones(read):
    config = read(FLAT + "New: {trainer_type: sac, hyperparameters: {tau: 0.5, batch_size: 4}}")
    sizes = config.behaviors["New"].hyperparameters
    assert (sizes.tau, sizes.batch_size, sizes.buffer_size) == (0.5, 4, 64)


def test_the_old_name_of_the_self_play_ratio_keeps_its_value(read):
    config = read(FLAT + "Tennis: {self_play: {play_against_current_self_ratio: 0.1}}")
    assert config.behaviors["Tennis"].self_play.play_against_latest_model_ratio == 0.1


def test_an_inherited_gamma_adds_no_signal(read):
    config = read("default: {gamma: 0.9}\nMimic: {reward_signals: {gail: {demo_path: a.demo}}}")
    assert list(config.behaviors["Mimic"].reward_signals) == ["gail"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("default: {reward_signals: {extrinsic: {gamma: 0.5}}}\nA: {gamma: 0.9}", "'gamma' is overruled"),
        ("default: {reward_signals: {extrinsic: {gamma: 0.5}}, gamma: 0.9}", "'gamma' is overruled"),
        ("default: {trainer: ppo, tau: 0.5}", "'tau' has no effect"),
        ("A: {trainer: sac, trainer_type: ppo}", "'trainer' is ignored beside 'trainer_type'"),
        ("A: {trainer: ppo, graph_scope: a}", "'graph_scope'.*names its own files"),
        ("A: {trainer: ppo, batches_per_epoch: 5}", "'batches_per_epoch'.*ul.BC"),
    ],
)
def test_no_value_is_dropped_silently(read, text, message):
    with pytest.warns(ul.UnityLabWarning, match=message):
        read(text)


def test_a_choice_is_read_in_any_letter_case(read):
    for text in (
        "A: {trainer: SAC, learning_rate_schedule: Linear}",
        "default_settings: {}\nbehaviors: {A: {trainer_type: SAC, hyperparameters: {tau: 1}}}",
        "behaviors: {A: {trainer_type: ppo, hyperparameters: {learning_rate_schedule: CONSTANT}}}",
    ):
        assert read(text).behaviors["A"] == read(text.lower()).behaviors["a"]


def test_an_accent_matches_however_it_was_typed(read):
    config = read(FLAT + "Cafe\u0301: {max_steps: 7}")
    assert config.settings_for("Caf\xe9").max_steps == 7
