import json

import pytest

import unitylab as ul

pytestmark = pytest.mark.filterwarnings("error::unitylab.UnityLabWarning")

FLAT = """\
default:
    trainer: ppo
    batch_size: 512
    beta: 5.0e-3
    max_steps: 5.0e4
    hidden_units: 64
    use_recurrent: false
    memory_size: 256
    sequence_length: 32
    reward_signals:
        extrinsic: {strength: 1.0, gamma: 0.9}
Ball:
    use_recurrent: true
    normalize: true
Mimic:
    trainer: sac
    tau: 0.1
    reward_signals:
        gail: {demo_path: demos\\Expert.demo, encoding_size: 16}
"""
CURRICULUM = {"measure": "progress", "thresholds": [0.1, 0.3], "parameters": {"height": [1, 2, 4]}}


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_flat_blocks_are_laid_shallowly_over_the_default(write):
    config = ul.read_config(write("flat.yaml", FLAT))
    ball, mimic, other = map(config.settings_for, ["Ball", "Mimic", "Other"])
    assert (ball.hyperparameters.batch_size, ball.max_steps) == (512, 50_000)
    assert dict(ball.network_settings.memory) == {"sequence_length": 32, "memory_size": 256}
    assert (ball.network_settings.normalize, ball.reward_signals["extrinsic"].gamma) == (True, 0.9)
    assert (mimic.trainer_type, mimic.hyperparameters.tau, list(mimic.reward_signals)) == (
        "sac",
        0.1,
        ["gail"],
    )
    gail = mimic.reward_signals["gail"]
    assert (gail.demo_path, gail.network_settings.hidden_units) == ("demos/Expert.demo", 16)
    assert (other.network_settings.hidden_units, other.network_settings.memory) == (64, None)
    assert config.overridden({}) == config
    assert ul.read_config(write("again.yaml", config.to_yaml())).behaviors == config.behaviors


def test_the_oldest_keys_become_reward_signals(write):
    text = "Brain: {gamma: 0.9, use_curiosity: true, curiosity_strength: 0.02, curiosity_enc_size: 256}"
    extrinsic, curiosity = ul.read_config(write("old.yaml", text)).behaviors["Brain"].reward_signals.values()
    assert (extrinsic.gamma, curiosity.gamma, curiosity.strength) == (0.9, 0.9, 0.02)
    assert curiosity.network_settings.hidden_units == 256


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hiden_units: 8", "Did you mean 'hidden_units'"),
        ("num_update: 1", "steps_per_update"),
        ("beta: 0.1", "not a key of the hyperparameters of sac"),
        ("memory_size: 8", "no effect without use_recurrent"),
    ],
)
def test_what_is_dropped_is_reported(write, line, message):
    with pytest.warns(ul.UnityLabWarning, match=f"flat.yaml, line 20: .*{message}"):
        ul.read_config(write("flat.yaml", f"{FLAT}    {line}"))


def test_a_bad_value_is_reported_where_it_was_typed(write):
    with pytest.raises(ul.UnityLabError, match=r"flat.yaml, line 3: .*batch_size cannot be 'big'"):
        ul.read_config(write("flat.yaml", FLAT.replace("512", "big")))


def test_every_kind_of_old_curriculum_gives_the_same_lessons(write):
    flat, by_behavior = write("flat.yaml", FLAT), json.dumps({"Ball": CURRICULUM})
    oldest = write("lessons/Ball.json", json.dumps(CURRICULUM, indent="\t"))
    config = ul.read_config(flat, curriculum=oldest.parent)
    assert ul.read_config(flat, curriculum=oldest) == config
    assert ul.read_config(flat, curriculum=write("lessons.yaml", by_behavior)) == config
    inline = ul.read_config(write("inline.yaml", f"behaviors: {{Ball: }}\ncurriculum: {by_behavior}"))
    assert inline.environment_parameters == config.environment_parameters
    lessons = config.environment_parameters["height"].curriculum
    assert [lesson.value.sampler_parameters.value for lesson in lessons] == [1, 2, 4]
    criteria = lessons[1].completion_criteria
    assert (criteria.behavior, criteria.measure, criteria.threshold) == ("Ball", "progress", 0.3)
    assert (criteria.min_lesson_length, criteria.signal_smoothing) == (1, False)
    assert lessons[2].completion_criteria is None


def test_a_curriculum_needs_a_value_for_each_lesson(write):
    short = write("Ball.json", json.dumps(CURRICULUM | {"thresholds": [0.1]}))
    with pytest.raises(ul.UnityLabError, match=r"Ball.json, line 1: 'height' needs a list of 2 values"):
        ul.read_config(write("flat.yaml", FLAT), curriculum=short)


def test_old_samplers(write):
    text = """\
resampling-interval: 5000
mass: {sampler-type: uniform, min_value: 0.5, max_value: 10}
scale: {sampler-type: multirange_uniform, intervals: [[1, 2], [4, 5]]}
"""
    with pytest.warns(ul.UnityLabWarning, match="samplers.yaml, line 1: 'resampling-interval' is ignored"):
        config = ul.read_config(write("flat.yaml", FLAT), sampler=write("samplers.yaml", text))
    drawn = [one.curriculum[0].value.sampler_parameters for one in config.environment_parameters.values()]
    assert [one.as_value() for one in drawn] == [ul.Uniform(0.5, 10), ul.MultiRange([(1, 2), (4, 5)])]
