import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from unitylab.training.buffers.minibatches import split
from unitylab.training.networks.actor import Distribution
from unitylab.training.networks.memory import Recurrence
from unitylab.training.networks.normalizers import Normalizer
from unitylab.training.optimizer import Adam, minimize
from unitylab.training.returns import chopped, generalized_advantages
from unitylab.training.settings import Memory

LENGTHS = st.lists(st.integers(1, 12), min_size=1, max_size=8).map(np.array)


def test_advantages_on_worked_values():
    # Two trajectories: one of two steps that ends, and one of one step that is bootstrapped from 4.
    rewards, values, next_values = np.array([[1.0, 2, 3], [1, 1, 2], [1, 0, 4]])[..., None]
    found = generalized_advantages(rewards, values, next_values, np.array([2, 1]), np.array([0.5]), 0.5)
    assert found[:, 0].tolist() == [0.5 + 0.25 * 1, 1, 3]


@given(LENGTHS, st.floats(0, 1))
def test_advantages_equal_their_definition(lengths, lambd):
    rewards, values, next_values = np.random.default_rng(0).normal(size=(3, lengths.sum(), 2))
    gammas = np.array([0.9, 0.5])
    errors = rewards + gammas * next_values - values
    expected = [
        sum((gammas * lambd) ** ahead * error for ahead, error in enumerate(run[t:]))
        for run in np.split(errors, np.cumsum(lengths)[:-1])
        for t in range(len(run))
    ]
    found = generalized_advantages(rewards, values, next_values, lengths, gammas, lambd)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_chopping():
    assert chopped(np.array([5, 2, 6]), 3).tolist() == [3, 2, 2, 3, 3]


@given(LENGTHS, st.integers(1, 20), st.sampled_from([None, Memory(4, 2)]))
def test_a_split_uses_each_row_once_and_no_sequence_crosses_trajectories(lengths, batch_size, memory):
    minibatches = split(lengths, batch_size, memory, np.random.default_rng(0))
    assert sorted(np.concatenate([part.rows for part in minibatches])) == list(range(lengths.sum()))
    owner = np.repeat(np.arange(len(lengths)), lengths)
    for rows, sequences in minibatches:
        if memory is None:
            assert len(rows) >= min(batch_size, lengths.sum())
            continue
        for sequence in np.split(rows, np.cumsum(sequences)[:-1]):
            assert len(set(owner[sequence])) == 1
            assert (np.diff(sequence) == 1).all()
            assert len(sequence) <= 4


def test_adam_keeps_the_averages_of_parameters_that_stay():
    torch.manual_seed(0)
    ours, theirs, inputs = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2), torch.randn(9, 3)
    theirs.load_state_dict(ours.state_dict())
    our_adam, their_adam = Adam(ours.parameters()), torch.optim.Adam(theirs.parameters(), 0.01)
    for _ in range(20):
        our_adam.follow([*ours.parameters(), torch.nn.Parameter(torch.ones(1))])
        minimize(our_adam, ours(inputs).square().mean(), 0.01)
        their_adam.zero_grad()
        theirs(inputs).square().mean().backward()
        their_adam.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_the_distribution_agrees_with_torch():
    torch.manual_seed(0)
    mean, log_std, logits = torch.randn(2).expand(9999, 2), torch.randn(2), torch.randn(3).expand(9999, 3)
    ours = Distribution(mean, log_std, [logits.log_softmax(1)], mean)
    normal = torch.distributions.Normal(mean, log_std.exp())
    options = torch.distributions.Categorical(logits=logits)
    actions = ours.sample()
    expected = torch.column_stack([normal.log_prob(actions[:, :2]), options.log_prob(actions[:, 2])])
    torch.testing.assert_close(ours.log_prob(actions), expected)
    torch.testing.assert_close(ours.entropy(), torch.column_stack([normal.entropy(), options.entropy()]))
    torch.testing.assert_close(ours.mean_entropy(), normal.entropy().mean() + options.entropy().mean())
    torch.testing.assert_close(actions[:, :2].std(0), log_std.exp(), rtol=0.03, atol=0)
    torch.testing.assert_close(actions[:, 2].long().bincount() / 9999, options.probs[0], rtol=0, atol=0.02)


def test_the_normaliser_tracks_everything_it_was_shown():
    values = torch.from_numpy(np.random.default_rng(0).normal(5, 3, (6000, 2)).astype(np.float32))
    normalizer = Normalizer(2)
    for part in values.split(700):
        normalizer.update(part)
    assert normalizer.mean.tolist() == pytest.approx(values.mean(0).tolist(), rel=1e-3)
    assert normalizer.variance.tolist() == pytest.approx(values.var(0).tolist(), rel=1e-2)


def test_replaying_sequences_equals_stepping_through_them():
    torch.manual_seed(0)
    recurrence, features, memories = Recurrence(3, 4), torch.randn(6, 3), torch.randn(6, 4)
    stepped = []
    for start, stop in [(0, 2), (2, 5), (5, 6)]:
        memory = memories[start : start + 1]
        for row in range(start, stop):
            output, memory = recurrence(features[row : row + 1], memory, None)
            stepped.append(output)
    torch.testing.assert_close(recurrence(features, memories, np.array([2, 3, 1]))[0], torch.cat(stepped))
