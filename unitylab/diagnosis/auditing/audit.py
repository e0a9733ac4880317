"""`ul.audit`: does this reward pay for what was meant? It trains a learner to find out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from unitylab.data.conditions import Conditions
from unitylab.data.errors import UsageError, warn
from unitylab.data.findings import Finding, Report
from unitylab.data.intent import CheckedIntended, Intended
from unitylab.data.protocols import PolicyLike, PolicySource
from unitylab.diagnosis.arena import Arena, Setting
from unitylab.diagnosis.auditing import term_checks
from unitylab.diagnosis.auditing.demonstrations import comparable, demonstrations
from unitylab.diagnosis.auditing.investigation import Investigation
from unitylab.diagnosis.auditing.reporting import fill
from unitylab.diagnosis.auditing.verdict import AuditReport
from unitylab.diagnosis.budget import Budget
from unitylab.diagnosis.judging.players import RANDOM
from unitylab.envs.driver import Others
from unitylab.envs.environment import Environment, stepper_of
from unitylab.envs.jobs import Job, run
from unitylab.envs.policies import behavior_for, check_policy
from unitylab.training.devices import keeping_grad_mode
from unitylab.training.learner import Learner
from unitylab.training.rewards.extrinsic import Extrinsic
from unitylab.training.rewards.mix import checked_signals
from unitylab.training.rewards.signal import RewardSignal, copy_of

USUAL_BUDGET = 500_000, 60.0  # steps and seconds
_PACE_STEPS = 30


def audit(
    env: Environment | Learner,
    *,
    intended: Intended | None = None,
    reference: Any = None,
    behavior: str | None = None,
    others: Others = None,
    rewards: Iterable[RewardSignal] | None = None,
    bounds: tuple[float | None, float | None] | None = None,
    steps: int | None = None,
    seconds: float | None = None,
    check_pace: bool = False,
    train_mode: bool | None = None,
) -> Report:
    """Train a short-lived learner on the reward in force, and compare what it does with what was meant.

    Given a model in place of `env`, it trains nothing, and judges that model's behaviour, signals and gamma.
    `intended` says of an episode whether it is as meant. `reference` shows it: demonstrations or a policy, by
    default the scene's expert. `rewards` are the signals to learn from, and `bounds` the least and greatest
    return that you expect. It takes at most `steps` agent steps and `seconds`: by default 500,000 and 60,
    and twice those steps while no player does what is `intended`.
    `check_pace` also plays a little in real time. `others` plays any other behaviours, which otherwise idle.
    """
    model = env if isinstance(env, Learner) else None
    setting = _setting(env, behavior, reference, others, rewards, train_mode)
    judge, limits = None if intended is None else CheckedIntended(intended), _checked_bounds(bounds)
    key, budget = setting.behavior, Budget(steps, seconds, USUAL_BUDGET)
    if reference is None and setting.env.expert(key):
        reference = "expert"
    demos = demonstrations(reference, key, setting.env.behaviors[key])
    policy = None if demos else reference
    if policy is not None:
        check_policy(policy)

    arena = Arena(setting, budget)
    # A plain function may read the user's own scene, so it cannot play in a copy.
    is_function = callable(policy) and not isinstance(policy, PolicySource)
    probing = (
        Arena(setting, budget, may_copy=False) if is_function and arena.env is not setting.env else arena
    )
    inquiry = Investigation(arena, judge, policy, demos and comparable(demos, arena.horizon), model)
    report, checks = AuditReport(key), list(term_checks.imitation_bias(setting.signals))

    def auditing() -> Job[None]:
        with budget.progress(f"Auditing {key}"):
            yield from arena.fitting_horizon_to_time()
            if check_pace:
                checks.extend((yield from _checking_pace(probing, policy or RANDOM)))
            yield from inquiry.running(probing)

    try:
        with keeping_grad_mode():
            run(auditing())
    except KeyboardInterrupt:
        warn(f"The audit was interrupted after {budget.in_words()}. Its report covers only that.")
        report.unjudged.append("the rest of the budget, as the audit was interrupted.")
    if RANDOM in inquiry.played:
        fill(report, inquiry, checks, limits)
    return report


def _setting(
    given: Environment | Learner,
    behavior: str | None,
    reference: Any,
    others: Others,
    rewards: Any,
    mode: Any,
) -> Setting:
    if isinstance(given, Learner):
        if rewards is not None:
            raise UsageError("A model is judged by its own signals. Leave rewards= out, or audit model.env.")
        env, rewards, behavior = given.current_env(), list(given.rewards) or None, behavior or given.behavior
        conditions = given.conditions_in(env)
        others = given.partners if others is None and len(env.behaviors) > 1 else others
    else:
        env, conditions = given, Conditions()
    stepper = stepper_of(env)
    stepper.require_open()
    if stepper.chosen_shaping is not None:
        conditions = replace(conditions, shaping=stepper.chosen_shaping)
    signals = [Extrinsic()] if rewards is None else [copy_of(one) for one in checked_signals(rewards)]
    key = behavior_for(env, behavior, reference)
    return Setting(env, key, conditions, signals, others, True if mode is None else mode)


def _checking_pace(arena: Arena, policy: PolicyLike) -> Job[list[Finding]]:
    # A player cannot be reseeded, so there the two differ by chance too.
    seed = None if stepper_of(arena.env).hands_over else arena.seed()
    options = {"max_steps": min(arena.horizon, _PACE_STEPS), "seed": seed, "deterministic": True}
    fast = yield from arena.play(policy, max(arena.agents, 6), train_mode=True, **options)
    slow = yield from arena.play(policy, max(arena.agents, 6), train_mode=False, **options)
    return list(term_checks.pace_dependent(fast, slow))


def _checked_bounds(bounds: Any) -> tuple[float, float]:
    try:
        low, high = (None, None) if bounds is None else bounds
        low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    except (TypeError, ValueError):
        low = high = np.nan
    if not low <= high:
        raise UsageError(f"bounds must be (least, greatest), with None for no bound, not {bounds!r}.")
    return low, high
