"""A researcher's changes to the loss and the networks are what trains, and what is saved."""

import numpy as np
import pytest
import torch
from torch import nn

import unitylab as ul
from tests.support.puzzles import drift
from tests.support.training import SMALL, Match, same_weights, weights

SIZES = {ul.PPO: SMALL, ul.SAC: {"network": ul.Network(16), "batch_size": 32, "steps_per_update": 64}}
EVERY_LEARNER = pytest.mark.parametrize("kind", [ul.PPO, ul.SAC, ul.BC])


def small(kind=ul.PPO, scene=None, **options):
    env = ul.open(scene or drift())
    if issubclass(kind, ul.BC):
        return kind(
            ul.rollout(env, "expert", episodes=12, seed=0), env, **{"network": ul.Network(16), **options}
        )
    return kind(env, **{**SIZES[ul.SAC if issubclass(kind, ul.SAC) else ul.PPO], **options})


def with_loss(extra, kind=ul.PPO):
    method = "actor_loss" if kind is ul.SAC else "loss"

    def loss(self, batch):
        return getattr(kind, method)(self, batch) | {"extra": extra(self, batch)}

    return type("Mine", (kind,), {method: loss})


def test_the_clipped_loss_on_worked_values():
    model, seen = small(scene="3DBall"), []
    model.loss = lambda batch: seen.append(batch) or ul.PPO.loss(model, batch)
    model.train(128)
    batch = seen[0]
    taken = model.actor(batch.obs).log_prob(batch.actions).detach()
    ratios, advantages = torch.tensor([1.5, 1.5, 0.5, 0.5]), torch.tensor([2.0, -2, 2, -2])
    rows = torch.arange(len(batch)) % 4
    batch.log_probs, batch.advantages = taken - ratios[rows, None].log(), advantages[rows]
    gains = torch.tensor([2.4, -3, 1, -1.6])[rows]
    assert ul.PPO.loss(model, batch)["policy"].item() == pytest.approx(-gains.mean().item(), abs=1e-5)


@pytest.mark.parametrize("kind", [ul.PPO, ul.SAC])
@pytest.mark.parametrize("memory", [None, ul.Memory(4, 8)])
def test_the_actor_is_a_module_that_gives_a_distribution(kind, memory):
    model = small(kind, Match, network=ul.Network(8, memory=memory))
    decisions = model.env.steps.decisions
    policy = model.actor([torch.from_numpy(decisions.obs[0])], torch.from_numpy(decisions.action_mask[0]))
    actions = policy.sample()
    assert actions.shape == policy.log_prob(actions).shape == policy.entropy().shape == (64, 2)
    assert set(actions[:, 1].tolist()) == {0, 1}
    assert model.actor.squash(policy.mean).detach().numpy() == pytest.approx(
        model.predict(decisions).actions.continuous
    )


def test_the_first_minibatch_has_the_log_probabilities_of_acting():
    gaps = []

    def gap(model, batch):
        policy = model.actor(batch.obs, batch.masks, batch.memory, batch.lengths)
        gaps.append((policy.log_prob(batch.actions) - batch.log_probs).abs().max().item())
        return torch.zeros(())

    small(with_loss(gap), network=ul.Network(8, normalize=False, memory=ul.Memory(4, 8))).train(128)
    assert gaps[0] < 1e-5 < gaps[-1]


@EVERY_LEARNER
@pytest.mark.parametrize("weight", [0, 10])
def test_a_further_loss_is_minimised_and_charted(kind, weight):
    model = small(
        with_loss(lambda self, batch: weight * (self.actor(batch.obs).mean - 2).square().mean(), kind),
        learning_rate=0.02,
    )
    model.train(2048)
    mean = model.actor([torch.zeros(1, 2)]).mean.item()
    assert (mean > 1.5) == bool(weight)
    assert (model.history["loss/extra"] > 0).all() == bool(weight)


class Forecast(ul.PPO):
    defaults = {"foresight": 1.0, "num_epoch": 2}

    def setup(self):
        super().setup()
        self.head, self.scale, self.calls = nn.Linear(16, 2), nn.Parameter(torch.ones(())), 0

    def loss(self, batch):
        self.calls += 1
        errors = self.scale * self.head(self.actor(batch.obs).features) - batch.next_obs[0]
        self.log(worst=errors.abs().max())
        return {**super().loss(batch), "forecast": self.hyperparameters.foresight * errors.square().mean()}


def test_a_subclass_keeps_its_modules_counters_and_hyperparameters_in_saves_and_forks(tmp_path):
    model = small(Forecast, foresight=2.5)
    first = model.head.weight.clone()
    model.train(256)
    assert not torch.equal(first, model.head.weight) and model.scale != 1
    assert {"worst"} <= set(model.history.logged)
    model.save(tmp_path / "a.ul")
    with pytest.raises(ul.UnityLabError, match="cls=Forecast"):
        ul.load(tmp_path / "a.ul")
    twins = [model, model.fork(), ul.load(tmp_path / "a.ul", model.env, cls=Forecast)]
    for twin in twins:
        twin.env.reset(seed=1)
        twin.train(256)
        assert (twin.calls, twin.hyperparameters.foresight, twin.history.logged) == (
            16,
            2.5,
            model.history.logged,
        )
        assert same_weights(twin, model) and torch.equal(twin.head.weight, model.head.weight)
    assert type(ul.load(tmp_path / "a.ul", cls=ul.PPO)) is ul.PPO
    with pytest.raises(ul.UnityLabError, match="subclass of it"):
        ul.load(tmp_path / "a.ul", cls=ul.SAC)


def test_a_plain_save_can_go_on_as_a_subclass_with_a_constructor_of_its_own(tmp_path):
    class Fixed(Forecast):
        def __init__(self, env, note="none"):
            super().__init__(env, **SMALL)

    plain = small()
    plain.train(128)
    plain.save(tmp_path / "a.ul")
    model = ul.load(tmp_path / "a.ul", plain.env, cls=Fixed)
    assert same_weights(model, plain)
    model.train(128)
    assert "loss/forecast" in model.history[-1]


@EVERY_LEARNER
def test_a_frozen_body_stays_and_a_replaced_head_learns_even_after_a_load(kind, tmp_path):
    model = small(kind)
    model.train(512)
    model.actor.body.requires_grad_(False)
    model.actor.mean = nn.Linear(16, 1)
    model.save(tmp_path / "a.ul")
    for one in (model, ul.load(tmp_path / "a.ul", model.env)):
        before = {name: values.clone() for name, values in one.actor.state_dict().items()}
        one.train(4500)
        moved = {
            name for name, values in one.actor.state_dict().items() if not torch.equal(values, before[name])
        }
        assert "mean.weight" in moved
        assert not any(name.startswith(("body", "normalizer")) for name in moved)


def test_hooks_fire_while_acting_and_learning_and_dropout_only_while_learning():
    model, modes = small(), set()
    model.actor.body.layers.append(nn.Dropout(0.5))
    model.actor.body.layers[-1].register_forward_hook(
        lambda module, *_: modes.add((torch.is_grad_enabled(), module.training))
    )
    model(model.env.steps.decisions)
    model.train(128)
    model.evaluate(1)
    assert modes == {(False, False), (True, True)}


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda actor: actor.body.layers.__setitem__(1, nn.Tanh()), "layers.1 was Tanh"),
        (lambda actor: actor.body.layers.append(nn.Linear(16, 16)), "layers.4 was Linear"),
        (lambda actor: setattr(actor.body.layers[1], "forward", torch.sin), "its own forward"),
    ],
)
def test_an_edited_network_is_asked_for_and_never_turns_back_in_silence(edit, named, tmp_path):
    class Edited(ul.PPO):
        def setup(self):
            edit(self.actor)
            super().setup()

    model = small()
    edit(model.actor)
    model.train(128)
    model.fork().save(tmp_path / "a.ul")
    for attempt in (
        lambda: ul.load(tmp_path / "a.ul"),
        lambda: ul.PPO(model.env, start_from=tmp_path / "a.ul"),
    ):
        with pytest.raises(ul.UnityLabError, match=named):
            attempt()
    decisions = model.env.steps.decisions
    for twin in (ul.load(tmp_path / "a.ul", cls=Edited), ul.PPO(model.env, start_from=model)):
        assert np.array_equal(twin.predict(decisions).actions, model.predict(decisions).actions)


def tiny_encoder(sensor):
    return nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten()) if sensor.is_image else None


@EVERY_LEARNER
def test_an_own_encoder_trains_and_is_asked_for_again(kind, tmp_path):
    network = ul.Network(8, encoder=tiny_encoder)
    model = small(kind, drift(camera=True), network=network)
    before = model.actor.body.encoders["1"][0].weight.clone()
    model.train(512)
    assert not torch.equal(before, model.actor.body.encoders["1"][0].weight)
    model.save(path := tmp_path / "a.ul")
    assert same_weights(ul.load(path, network=ul.Network(encoder=tiny_encoder)), model)
    with pytest.raises(ul.UnityLabError, match=r"network=ul.Network\(encoder="):
        ul.load(path)
    with pytest.raises(ul.UnityLabError, match="was Sequential"):
        ul.load(path, network=ul.Network(encoder=lambda sensor: nn.Flatten() if sensor.is_image else None))
    with pytest.raises(ul.UnityLabError, match="hidden_units=8, not 9"):
        ul.load(path, network=ul.Network(9, encoder=tiny_encoder))


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (nn.Conv2d(1, 2, 3), r"shape \(3, 2, 4, 4\)"),
        (nn.Linear(5, 2), "failed with"),
        ("cnn", "a torch module"),
    ],
)
def test_a_bad_encoder_is_named_with_its_sensor(module, message):
    with pytest.raises(ul.UnityLabError, match=f"encoder for .*camera.*{message}"):
        small(
            scene=drift(camera=True), network=ul.Network(encoder=lambda one: module if one.is_image else None)
        )


@EVERY_LEARNER
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (lambda mean: mean, r"'extra' has shape \("),
        (lambda mean: 0.5, "'extra' is 0.5"),
        (lambda mean: mean.mean() * np.nan, "'extra' is not finite"),
        (lambda mean: (0 * mean).sqrt().mean(), "gradient of the loss is not finite"),
    ],
)
def test_a_bad_loss_is_named_and_leaves_the_last_good_weights(kind, bad, message):
    spoil = []
    model = small(
        with_loss(lambda self, batch: bad(self.actor(batch.obs).mean) if spoil else torch.zeros(()), kind)
    )
    model.train(512)
    good = [one.clone() for one in model.actor.parameters()]
    spoil.append(True)
    with pytest.raises(ul.UnityLabError, match=message):
        model.train(512)
    assert all(map(torch.equal, good, model.actor.parameters()))
    spoil.clear()
    model.train(512)
    assert np.isfinite(list(model.history[-1].values())).all()


@pytest.mark.parametrize("shared_critic", [False, True])
def test_predictions_along_an_episode_are_those_made_step_by_step_and_change_nothing(shared_critic):
    model, twin = (
        small(network=ul.Network(8, memory=ul.Memory(4, 8)), shared_critic=shared_critic) for _ in "12"
    )
    model.train(256)
    env, stepwise = ul.open(drift(), agents=1), []

    def by_hand(decisions):
        stepwise.append(model.predict(decisions))
        return model(decisions)

    episode = ul.rollout(env, by_hand, episodes=1)[0]
    along = model.predict(episode)
    assert len(episode) > 1
    assert along.values["extrinsic"][:-1] == pytest.approx(
        [one.values["extrinsic"][0] for one in stepwise], abs=1e-5
    )
    assert along.probabilities[0][:-1] == pytest.approx(
        np.array([one.probabilities[0][0] for one in stepwise]), abs=1e-5
    )
    assert np.array_equal(model.predict([episode.obs[0][:1]]).actions, stepwise[0].actions)
    model.train(256)
    twin.train(512)
    assert same_weights(model, twin)


@pytest.mark.parametrize("source", [ul.PPO, ul.SAC, ul.BC])
@pytest.mark.parametrize("kind", [ul.PPO, ul.SAC])
def test_start_from_brings_the_policy_and_its_normaliser(source, kind, tmp_path):
    teacher = small(source)
    teacher.train(512)
    teacher.save(tmp_path / "a.ul")
    decisions, before = teacher.env.reset().decisions, weights(teacher)
    shown = teacher.predict(decisions)
    for start in (teacher, tmp_path / "a.ul"):
        model = small(kind, start_from=start, network=None)
        copied = model.predict(decisions)
        assert (model.steps, len(model.history), model.network) == (0, 0, teacher.network)
        assert copied.probabilities[0] == pytest.approx(shown.probabilities[0])
        alike = (source is ul.SAC) == (kind is ul.SAC)
        assert copied.actions.continuous == pytest.approx(
            shown.actions.continuous, rel=1e-6 if alike else 0.25
        )
        model.train(256)
    assert torch.equal(before, weights(teacher))
    with pytest.raises(ul.UnityLabError, match="start from"):
        ul.PPO(ul.open("Basic"), start_from=teacher)


def test_a_batch_may_be_given_arrays_of_another_type():
    models = [small(), small()]
    for model, kind in zip(models, (np.float32, np.float64), strict=True):
        batch = model.collect()
        batch.advantages, batch.returns = np.ones(len(batch), kind), batch.returns.astype(kind)
        model.update()
    assert same_weights(*models)


class Reinforce(ul.Learner):
    """With an optimiser of torch's own, and without yielding."""

    rollout_size = 128

    def setup(self):
        self.sgd = torch.optim.SGD(self.actor.parameters(), lr=0.1, momentum=0.5)

    def learn(self, rollout):
        moves, gains = rollout.transitions, torch.from_numpy(rollout.rewards.sum(1))
        policy = self.actor([torch.from_numpy(moves.obs[0])], torch.from_numpy(moves.before.mask))
        log_probs = policy.log_prob(torch.from_numpy(rollout.notes["actions"])).sum(1)
        self.sgd.zero_grad()
        self.total_loss({"policy": -(log_probs * (gains - gains.mean())).mean()}).backward()
        self.sgd.step()


@pytest.mark.parametrize("strength", [1, 0], ids=["paid", "unpaid"])
def test_a_new_algorithm_learns_and_gets_signals_and_saves(strength, tmp_path):
    signals = [ul.Extrinsic(strength=strength), ul.RND(strength=0, network=ul.Network(4))]
    model = Reinforce(ul.open(Match), rewards=signals, network=ul.Network(16))
    model.train(8192)
    assert (model.evaluate().mean_return > 0.8) == bool(strength)
    assert model.history["rnd/loss"][-1] < model.history["rnd/loss"][0]
    model.save(tmp_path / "a.ul")
    loaded = ul.load(tmp_path / "a.ul", ul.open(Match), cls=Reinforce)
    for one in (model, loaded):
        one.env.reset(seed=1)
        one.train(256)
    assert same_weights(model, loaded)


class Tuned(Forecast):
    """Has the edits that researchers make in `setup`."""

    defaults = {"other": 1}

    def setup(self):
        super().setup()
        self.actor.mean = nn.Sequential(nn.Linear(16, 4), nn.Linear(4, 1))
        self.actor.body.requires_grad_(False)
        self.gain = torch.zeros((), requires_grad=True)
        self.optimizer = torch.optim.AdamW([*self.parameters(), self.gain], lr=1e-4)

    def loss(self, batch):
        return {**super().loss(batch), "gain": (self.gain - 1).square()}


def test_what_setup_makes_survives_new_signals_a_load_and_start_from(tmp_path):
    model = small(Tuned, other=0.5)
    assert model.hyperparameters.num_epoch == 2
    model.actor.body.requires_grad_(True)
    model.rewards.append(ul.Extrinsic(gamma=0.5))
    model.train(128)
    assert model.critic.heads.layer.weight[1].any()
    assert model.history[-1]["learning_rate"] == 1e-4
    model.save(path := tmp_path / "a.ul")
    for source in (model, path):
        assert same_weights(small(Tuned, start_from=source), model)
    loaded = ul.load(path, ul.open(drift()), cls=Tuned)
    for one in (model, loaded):
        one.env.reset(seed=1)
        one.train(256)
    assert same_weights(model, loaded) and model.gain == loaded.gain
    assert torch.equal(model.critic.heads.layer.weight, loaded.critic.heads.layer.weight)


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda model: setattr(model, "optimizer", torch.optim.SGD(model.parameters(), 0.1)), "was SGD"),
        (lambda model: setattr(model.critic, "body", model.actor.body), "the same as actor.body"),
    ],
)
def test_another_optimiser_or_tied_layers_are_asked_for_and_not_called_damage(edit, named, tmp_path):
    edit(model := small())
    model.train(128)
    model.save(tmp_path / "a.ul")
    with pytest.raises(ul.UnityLabError, match=named):
        ul.load(tmp_path / "a.ul")


def test_one_encoder_object_is_never_shared_between_models():
    module = tiny_encoder(ul.ObservationSpec((1, 6, 6)))
    network = ul.Network(8, encoder=lambda sensor: module if sensor.is_image else None)
    first, second = (small(ul.SAC, drift(camera=True), network=network) for _ in "12")
    before = weights(first)
    second.train(256)
    assert torch.equal(before, weights(first)) and first.actor.body.encoders["1"] is module
    variances = [part.body.encoders["1"][1].running_var for part in (second.value, second.target)]
    assert torch.equal(*variances) and (variances[0] != 1).all()


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        (lambda self: None, r"super\(\).setup\(\)"),
        (lambda self: (ul.PPO.setup(self), setattr(self, "heads", [nn.Linear(2, 2)])), "nn.ModuleList"),
    ],
)
def test_a_mistake_in_setup_is_named_at_once(setup, message):
    with pytest.raises(ul.UnityLabError, match=message):
        small(type("Mine", (ul.PPO,), {"setup": setup}))
