"""Play a game for a few seconds and look for the usual mistakes. It exits with 1 if it finds any."""

from __future__ import annotations

import argparse
import shlex

from unitylab.data.errors import UnityLabError
from unitylab.data.text import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("build", help='the path of a build, "editor", or a built-in scene')
    parser.add_argument("--seconds", type=float, default=10.0, metavar="S", help="of play; 10 by default")
    parser.add_argument("--policy", metavar="ONNX", help="a trained model, to reach what takes skill")
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="WORDS",
        help="a kind of finding, or the name of a sensor, value or action; may be given several times",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--graphics", choices=["auto", "window", "virtual", "none"])
    parser.add_argument("--timeout", type=float, metavar="S", help="for the game to start")
    parser.add_argument("--args", type=shlex.split, help="for the build, as in --args='-level 2'")


def run(options: argparse.Namespace) -> None:
    from unitylab.diagnosis.checking.check import check
    from unitylab.envs.onnx.policy import OnnxPolicy
    from unitylab.sources import open as open_environment

    policy = OnnxPolicy(options.policy) if options.policy else None
    given = {name: value for name in ("graphics", "timeout", "args") if (value := getattr(options, name))}
    with open_environment(options.build, seed=options.seed, **given) as env:
        report = check(env, policy=policy, ignore=options.ignore, seconds=options.seconds)
    print(report, flush=True)
    if report.verdict != "sound":
        raise UnityLabError(counted(len(report.findings), "finding") if report.findings else "no verdict")
