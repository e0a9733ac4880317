from itertools import count

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import unitylab as ul
from unitylab.data.frames import Frames
from unitylab.data.transitions import Moves, Trajectories
from unitylab.training.replay import Replay

ADDITIONS = st.lists(
    st.tuples(st.lists(st.integers(1, 7), min_size=1, max_size=3), st.sampled_from([1, 9, 20, 21, 500])),
    min_size=1,
    max_size=8,
)


def numbered(runs):
    """Trajectories whose frames show the given numbers. A move's reward is the number that it leaves."""
    left = np.array([number for run in runs for number in run[:-1]], np.float32)
    seen = np.concatenate(runs).astype(np.float32)[:, None]
    moves = Moves(ul.ActionTuple(left[:, None]), left, {}, left, {}, *[left] * 7)
    lengths = np.array([len(run) - 1 for run in runs])
    return Trajectories(Frames([seen], np.zeros((len(seen), 0), bool)), moves, lengths), {"memory": -left}


def sampled(replay):
    rows, lengths = replay.sample(3000, np.random.default_rng(0))
    batch = replay.transitions(rows)
    assert (batch.obs[0][:, 0] == batch.reward).all()
    assert (batch.next_obs[0][:, 0] == batch.reward + 1).all()
    assert (replay.rows.memories["memory"][rows] == -batch.reward).all()
    ends = np.cumsum(np.ones(len(rows), int) if lengths is None else lengths).tolist()
    numbers = batch.reward.tolist()
    return [tuple(numbers[start:end]) for start, end in zip([0, *ends], ends, strict=False)]


@given(ADDITIONS, st.sampled_from([1, 3]))
def test_it_holds_what_a_plain_list_would(additions, longest):
    replay, numbers, frames, sequences = Replay(longest), count(), [], []
    for lengths, capacity in additions:
        runs = [[next(numbers) for _ in range(length + 1)] for length in lengths]
        replay.add(*numbered(runs), capacity)
        new = [number for run in runs for number in run]
        frames = (frames + new)[-max(capacity, len(new)) :]
        for *moves, _ in runs:
            sequences += [tuple(moves[start : start + longest]) for start in range(0, len(moves), longest)]
        sequences = [sequence for sequence in sequences if sequence[0] in frames]
        assert replay.oldest_first(1000).frames.sensors[0][:, 0].tolist() == frames
        assert len(replay) == sum(map(len, sequences))
        assert len(replay.rows) <= 2 * len(frames)
    assert set(sampled(replay)) == set(sequences)
    loaded = Replay(longest)
    loaded.extend(replay.oldest_first(1000), 1000)
    assert sampled(loaded) == sampled(replay)
