"""A second Interrupt strikes wherever the code happens to be."""

import signal
import sys

import numpy as np
import pytest
import torch

import unitylab as ul
from tests.support.puzzles import drift
from tests.support.training import weights

pytestmark = pytest.mark.filterwarnings("ignore:.*too few")


def interrupted(work, line, presses):
    """Presses Interrupt at that line of ours or of torch's grad modes. Returns how many lines ran."""
    lines = 0

    def trace(frame, event, arg):
        nonlocal lines
        if not any(
            part in frame.f_code.co_filename
            for part in ("unitylab/training", "statistics", "buffer", "grad_mode")
        ):
            return None
        lines += event == "line"
        if event == "line" and lines == line:
            for _ in range(presses):
                signal.raise_signal(signal.SIGINT)
        return trace

    sys.settrace(trace)
    try:
        work()
    except KeyboardInterrupt:
        pass
    finally:
        sys.settrace(None)
    return lines


@pytest.mark.parametrize("tries", [25, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", [ul.PPO, ul.SAC])
def test_training_goes_on_after_a_second_interrupt_at_any_line(kind, tries):
    sizes = (
        {"buffer_size": 256, "num_epoch": 1}
        if kind is ul.PPO
        else {"steps_per_update": 128, "buffer_size": 900}
    )
    network = ul.Network(4, 1, memory=ul.Memory(4, 4))
    model = kind(ul.open(drift()), network=network, batch_size=128, **sizes)
    model.train(256)
    lines = interrupted(lambda: model.train(256), 0, 0)
    for number, line in enumerate(np.random.default_rng(0).integers(1, lines, tries)):
        model.rewards = [ul.Extrinsic()] + [ul.Extrinsic(gamma=0.5)] * (number % 2)
        interrupted(lambda: model.train(256), line, 2)
        assert torch.is_grad_enabled()
        updates = len(model.history)
        model.env.reset()
        model.train(288)
        assert len(model.history) > updates
        assert np.isfinite(list(model.history[-1].values())).all() and weights(model).isfinite().all()


def test_an_interrupt_never_leaves_gradients_off(tmp_path):
    model = ul.PPO(ul.open(drift()), network=ul.Network(2, 1), rewards=[ul.RND(network=ul.Network(2, 1))])
    model.save(tmp_path / "a.ul")
    decisions = model.env.steps.decisions
    for work in (
        lambda: ul.load(tmp_path / "a.ul"),
        lambda: model(decisions),
        lambda: model.predict(decisions),
    ):
        for line in np.random.default_rng(0).integers(1, interrupted(work, 0, 0), 40):
            interrupted(work, line, 1)
            assert torch.is_grad_enabled()
