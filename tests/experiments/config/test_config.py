import json
import pickle
import time
import warnings
from decimal import Decimal

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import unitylab as ul
from tests.support.peer import peer, run_in_peer  # noqa: F401
from unitylab.experiments.config.schema import Config
from unitylab.experiments.config.yaml_tree import MOST_BYTES, MOST_DEPTH

pytestmark = pytest.mark.filterwarnings("error::unitylab.UnityLabWarning")

FULL = """\
default_settings:
  max_steps: 5.0e5
  hyperparameters: {learning_rate_schedule: constant}
  trainer_type: ppo
behaviors:
  Ball:
    trainer_type: ppo
    even_checkpoints: true
    hyperparameters:
      learning_rate: 1e-4
    network_settings:
      hidden_units: 32
      memory:
        memory_size: 16
    reward_signals:
      gail:
        demo_path: Demos/new.demo
        encoding_size: 64
      rnd:
        strength: 0.5
    behavioral_cloning:
      demo_path: Demos
    self_play:
      save_steps: 7
environment_parameters:
  mass: 2
  scale:
    sampler_type: gaussian
    sampler_parameters:
      mean: 3
  gravity:
    curriculum:
      - name: Moon
        value: 1.6
        completion_criteria:
          behavior: Ball
          threshold: 50
      - name: Others
        value:
          sampler_type: multirangeuniform
          sampler_parameters:
            intervals: [[3, 4], [8, 9]]
env_settings:
  seed: 3
engine_settings:
  time_scale: 5
checkpoint_settings:
  run_id: first
torch_settings:
  device: cpu
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("configs") / "c.yaml"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ul.read_config(path)

    return read


def ball(*lines):
    return "behaviors:\n  Ball:\n" + "".join(f"    {line}\n" for line in lines)


PARSE = """
import json, sys
from mlagents.trainers.learn import parse_command_line
from mlagents.trainers.settings import TrainerSettings

def parsed(path):
    TrainerSettings.default_override = None
    return parse_command_line([path]).as_dict()

results = [parsed(path) for path in sys.argv[1:]]
json.dump(results, open("parsed.json", "w"))

import yaml
for number, result in enumerate(results):
    yaml.dump(result, open(f"theirs{number}.yaml", "w"), sort_keys=False)
"""


@pytest.mark.slow
def test_values_are_those_of_ml_agents_in_both_directions(peer, samples, tmp_path):  # noqa: F811
    (tmp_path / "full.yaml").write_text(FULL)
    (tmp_path / "sac.yaml").write_text(ball("trainer_type: sac", "hyperparameters: {steps_per_update: 4}"))
    files = sorted((samples / "configs").rglob("*.yaml"))
    assert len(files) > 30
    files += [tmp_path / "full.yaml", tmp_path / "sac.yaml"]
    configs = [ul.read_config(file) for file in files]
    written = [tmp_path / f"ours{number}.yaml" for number in range(len(files))]
    for config, file in zip(configs, written, strict=True):
        file.write_text(config.to_yaml())
    run_in_peer(peer, PARSE, *files, *written, cwd=tmp_path)
    theirs = json.loads((tmp_path / "parsed.json").read_text())
    for number, (config, parsed) in enumerate(zip(configs * 2, theirs, strict=True)):
        assert config.model_dump(mode="json") == parsed, (files + written)[number]
        assert ul.read_config(tmp_path / f"theirs{number}.yaml") == config


def test_a_configuration_survives_writing_overriding_and_pickling(read):
    config = read(FULL)
    assert read(config.to_yaml()) == config.overridden({}) == pickle.loads(pickle.dumps(config)) == config
    assert read(Config().to_yaml()) == Config()
    changed = config.overridden({"env_settings": {"num_envs": 2}, "behaviors": {"Ball": {"max_steps": 5e3}}})
    assert (changed.env_settings.seed, changed.env_settings.num_envs) == (3, 2)
    assert changed.behaviors["Ball"].checkpoint_interval == 1000
    with pytest.raises(ul.UnityLabError, match="Did you mean 'seed'"):
        config.overridden({"env_settings": {"sed": 1}})


def test_settings_for_a_behaviour(read):
    assert Config().settings_for("Any?team=1").hyperparameters.batch_size == 1024
    config = read(FULL)
    assert config.settings_for("Ball?team=0").network_settings.hidden_units == 32
    assert config.settings_for("Other").hyperparameters.beta_schedule == "constant"
    with pytest.raises(ul.UnityLabError, match="'Other', only for: Ball"):
        read(ball()).settings_for("Other")


def test_a_behaviour_can_have_another_trainer_than_the_default(read):
    config = read(
        "default_settings: {hyperparameters: {batch_size: 8, beta: 1}}\n" + ball("trainer_type: sac")
    )
    chosen = config.behaviors["Ball"].hyperparameters
    assert (chosen.batch_size, chosen.buffer_size, chosen.learning_rate_schedule) == (8, 50_000, "constant")


@pytest.mark.parametrize(
    "variant",
    [
        FULL.replace("\n", "\r\n"),
        FULL.replace("\n", "  # größer 学习\n"),
        FULL.encode("utf-8-sig"),
        FULL.encode("utf-16"),
        FULL.replace("Demos/new", "Demos\\new"),
        FULL.replace("32", "'32'").replace("true", '"True"'),
        FULL.replace("  Ball:\n", "  Ball:\n    max_steps:\n    init_path: null\n    threaded: ~\n"),
        FULL.replace("      hidden_units: 32", "      <<: {hidden_units: 32, memory: null}"),
        f"---\n{FULL}---\n",
        json.dumps(yaml.safe_load(FULL)),
    ],
    ids=range(10),
)
def test_variants_read_like_the_clean_file(read, variant):
    assert read(variant) == read(FULL)


def test_empty_sections_have_their_defaults(read):
    config = read(ball("hyperparameters:", "network_settings:", "reward_signals:", "  extrinsic:") + "debug:")
    assert config.behaviors["Ball"] == Config().settings_for("Ball")


def test_names_stay_as_they_are_typed(read):
    config = read("behaviors: {No: {}, 010: {}}\ncheckpoint_settings: {run_id: 1e3}")
    assert (list(config.behaviors), config.checkpoint_settings.run_id) == (["No", "010"], "1e3")
    assert read(config.to_yaml()) == config


def test_encoding_size_counts_only_without_network_settings(read):
    signals = "curiosity: {encoding_size: 8}, rnd: {encoding_size: 8, network_settings: {num_layers: 1}}"
    found = read(ball(f"reward_signals: {{{signals}}}")).behaviors["Ball"].reward_signals
    assert {name: s.network_settings.hidden_units for name, s in found.items()} == {
        "curiosity": 8,
        "rnd": 128,
    }


@settings(max_examples=60)
@given(st.integers(1, 10**12), st.integers(0, 6), st.integers(0, 18), st.sampled_from(["e", "E", "e+"]))
def test_every_spelling_of_a_whole_number_is_exact(read, digits, zeros, exponent, e):
    steps = digits * 10**zeros
    spellings = [
        f"{steps:_}",
        f"+{steps}.0",
        f"{Decimal(steps).scaleb(-exponent):f}{e}{exponent}",
        f"'{steps}'",
    ]
    text = "behaviors:\n" + "".join(f"  B{n}: {{max_steps: {one}}}\n" for n, one in enumerate(spellings))
    assert [behavior.max_steps for behavior in read(text).behaviors.values()] == [steps] * 4


@settings(max_examples=40)
@given(st.floats(1e-12, 1e6), st.sampled_from(["{!r}", "{:.17e}", "{:.17E}", '"{!r}"']))
def test_every_spelling_of_a_fraction_is_exact(read, rate, spelling):
    config = read(ball(f"hyperparameters: {{learning_rate: {spelling.format(rate)}}}"))
    assert config.behaviors["Ball"].hyperparameters.learning_rate == rate


@pytest.mark.parametrize(("typed", "meant"), [("064", 64), ("64.5", 64), ("500.000", 500)])
def test_a_doubtful_number_is_reported(read, typed, meant):
    with pytest.warns(ul.UnityLabWarning, match=f"line 3: .*read as {meant}"):
        assert read(ball(f"max_steps: {typed}")).behaviors["Ball"].max_steps == meant


KEY_LINES = [
    number
    for number, line in enumerate(FULL.splitlines())
    if line.strip(" -").partition(":")[0] not in ("Ball", "mass", "scale", "gravity")  # any name will do
]


@settings(max_examples=100)
@given(st.sampled_from(KEY_LINES), st.integers(0, 30))
def test_a_misspelt_key_is_reported_with_its_line_and_the_right_key(read, number, position):
    lines = FULL.splitlines()
    key = lines[number].strip(" -").partition(":")[0]
    position %= len(key)
    typo = key[: position + 1] + key[position:]
    lines[number] = lines[number].replace(key, typo, 1)
    with pytest.raises((ul.UnityLabError, ul.UnityLabWarning)) as raised:
        read("\n".join(lines))
    said = [line for line in str(raised.value).splitlines() if f"c.yaml, line {number + 1}: {typo!r}" in line]
    assert f"Did you mean {key!r}?" in said[0]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["network_settings:", "  hiden_units: 8"], "line 4: 'hiden_units'.*Did you mean 'hidden_units'"),
        (["network_settings:", "  use_recurrent: true"], "line 4: 'use_recurrent'.*a memory section"),
        (["network_settings:", "  memory_size: 8"], "line 4: .*belongs in network_settings.memory"),
        (["max_steps: 1", "max_steps: 500000"], "line 4: 'max_steps' is given twice.*line 3"),
        (["framework: pytorch"], "line 3: 'framework' is ignored"),
    ],
)
def test_what_ml_agents_passes_over_loads_with_one_warning(read, lines, message):
    with pytest.warns(ul.UnityLabWarning, match=message) as caught:
        config = read(ball(*lines))
    assert len(caught) == 1
    assert config == read(ball())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ball("batch_size: 8"), "line 3: .*belongs in the hyperparameters of"),
        (ball("hyperparameters:", "  tau: 1"), "line 4: .*belongs in the hyperparameters of sac"),
        (ball("max_steps: 500,000"), "line 3: behaviors.Ball.max_steps cannot be '500,000'.*no commas"),
        (ball("max_steps: 1e999"), "too large"),
        (ball("hyperparameters: {beta: 1e999}"), "finite"),
        (ball("max_steps: [1]"), "line 3: .*integer"),
        (ball("trainer_type: dqn"), "line 3: .*'ppo', 'sac' or 'poca'"),
        (ball("max_steps:5"), "line 2: .*a space after each colon"),
        (ball("threaded: perhaps"), "true or false"),
        (ball("reward_signals:", "  gail:"), "line 4: .*gail.demo_path is missing"),
        (ball("network_settings:", "  memory: {memory_size: 3}"), "line 4: .*multiple of 2"),
        (ball('init_path: "runs\\new.pt"'), "line 3: .*single quotes"),
        (ball('init_path: "C:\\Users"'), "line 3: .*single quotes"),
        (ball("init_path: !!python/name:os.getcwd ''"), "line 3: the tag .* is not loaded"),
        (FULL.replace("mean: 3", "mean: x"), "line 30: .*not a number"),
        (FULL.replace("[3, 4]", "[4, 3]"), "line 41: .*the smaller first"),
        (FULL.replace("threshold: 50", "threshold: 50\n          measure: progress"), "line 35: .*0 to 1"),
        ("Ball:\n  hyperparameters: {}", "line 1: 'Ball' is not a key of the top level"),
        ("behaviors:\n\tBall:", "line 2: .*tabs"),
        (f"{ball()}---\n{ball()}", "line 4: a second document"),
        ("# größer\n".encode("cp1252"), "Save it as UTF-8"),
        (ball("max_steps:\xa05", "threaded: no"), "line 4: .*non-breaking space"),
        (f"```yaml\n{ball()}```", "line 1: .*Markdown"),
        ("# nothing", "is empty"),
        ("- a", "not a configuration"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_a_refusal_names_the_cause(read, content, message):
    with pytest.raises(ul.UnityLabError, match=message):
        read(content)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "none.yaml", tmp_path):
        with pytest.raises(ul.UnityLabError, match="Cannot read"):
            ul.read_config(path)


def doubling(form):
    return "a0: &a0 {k: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {form.format(f'*a{n}')}\n" for n in range(14))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("#" * (MOST_BYTES + 1), "256 KiB"),
        ("[" * 100_000, f"{MOST_DEPTH} deep"),
        ("a: &a [*a]", f"{MOST_DEPTH} deep"),
        (doubling("[{0}, {0}, {0}, {0}]"), "aliases expanded"),
        (doubling("{{<<: [{0}, {0}, {0}, {0}]}}"), "aliases expanded"),
        (f"a: &a {'x' * 50_000}\nb: [{'*a, ' * 200}]", "aliases expanded"),
        (
            f"default: {{trainer: ppo, x: [{'1, ' * 500}]}}\n" + "".join(f"B{n}:\n" for n in range(200)),
            "Repeated for each behaviour",
        ),
    ],
    ids=["size", "depth", "cycle", "aliases", "merges", "long text", "old default"],
)
def test_a_file_past_a_limit_is_refused_quickly(read, content, message):
    started = time.process_time()
    with pytest.raises(ul.UnityLabError, match=message):
        read(content)
    assert time.process_time() - started < 2


def test_a_flood_of_mistakes_gets_a_short_report(read):
    with pytest.raises(ul.UnityLabError, match="and 980 more") as raised:
        read(ball(*(f"key{number}: 1" for number in range(1000))))
    assert len(str(raised.value).splitlines()) == 21


WORDS = """behaviors default_settings default trainer trainer_type sac hyperparameters network_settings memory
reward_signals gail self_play save_steps environment_parameters curriculum value sampler_type uniform
sampler_parameters parameter_randomization thresholds parameters gamma use_curiosity true max_steps 1"""
WORD = st.sampled_from(WORDS.split())
TREES = st.recursive(
    WORD | st.none(), lambda inner: st.dictionaries(WORD, inner, max_size=3) | st.lists(inner, max_size=2)
)


@settings(max_examples=150)
@given(st.data())
@pytest.mark.slow
def test_anything_anywhere_is_read_or_refused_with_our_error(read, data):
    place = tree = yaml.safe_load(data.draw(st.sampled_from([FULL, "default: {trainer: ppo}\ncurriculum:"])))
    while True:
        key = data.draw(st.sampled_from(list(place) if isinstance(place, dict) else range(len(place))))
        if not isinstance(place[key], dict | list) or data.draw(st.integers(0, 3)) == 0:
            break
        place = place[key]
    place[key] = data.draw(TREES)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ul.UnityLabWarning)
        try:
            config = read(json.dumps(tree))
        except ul.UnityLabError as error:
            assert "c.yaml, line" in str(error)
        else:
            assert config.overridden({}) == config
