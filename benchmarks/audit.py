"""Does the audit find what was planted, raise no false alarm, and answer quickly?

python -m benchmarks.audit
"""

from __future__ import annotations

import statistics
import time

import unitylab as ul
from tests.support.flaws import FLAWS, INCENTIVES, audit_of
from unitylab.scenes.registry import SCENES

SEEDS = range(10)


def main() -> None:
    for name, flaw in FLAWS.items():
        found = sum(flaw.kind in audit_of(name, seed).kinds for seed in SEEDS)
        print(f"{name}: {flaw.kind} on {found} of {len(SEEDS)} seeds", flush=True)
    for scene in SCENES:
        seconds, alarms = [], 0
        for seed in SEEDS:
            env, started = ul.open(scene, seed=seed), time.perf_counter()
            alarms += bool(ul.audit(env).kinds & INCENTIVES)
            seconds.append(time.perf_counter() - started)
        print(
            f"{scene}: {alarms} false alarms; median {statistics.median(seconds):.1f} s, worst "
            f"{max(seconds):.1f} s",
            flush=True,
        )

    view = ul.rollout(ul.open("PushBlock", agents=1000), episodes=1000).what_if()
    view.panel.refresh()
    started = time.perf_counter()
    view.panel.press("gamma", "6")  # the costliest slider, since every step is discounted afresh
    print(f"What if: 1,000 episodes re-ranked in {1000 * (time.perf_counter() - started):.0f} ms")


if __name__ == "__main__":
    main()
