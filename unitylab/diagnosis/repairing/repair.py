"""`ul.repair`: propose a small change to the reward, train on it, and go round again if that fails."""

from __future__ import annotations

import functools

import numpy as np

from unitylab.data.episodes import Episodes, reshaped
from unitylab.data.errors import UsageError, warn
from unitylab.data.findings import Report
from unitylab.data.gallery import Strategy
from unitylab.data.proposals import Proposal, Trial
from unitylab.data.shaping import Shaping
from unitylab.data.text import counted
from unitylab.diagnosis.arena import USUAL_AGENTS, Arena
from unitylab.diagnosis.auditing.incentives import LEARNED, bar_among
from unitylab.diagnosis.auditing.verdict import AuditReport, Evidence
from unitylab.diagnosis.budget import Budget
from unitylab.diagnosis.judging.judges import Guessed, Thumbed
from unitylab.diagnosis.judging.players import LEARNER, RANDOM
from unitylab.diagnosis.judging.strategies import strategies_in
from unitylab.diagnosis.repairing.csharp import csharp_for
from unitylab.diagnosis.repairing.edits import Change, edits_for
from unitylab.diagnosis.repairing.reward_code import call_for, shaping_from
from unitylab.diagnosis.repairing.screening import Screening
from unitylab.envs.environment import stepper_of
from unitylab.envs.jobs import Job, run
from unitylab.training.algorithms.ppo import PPO
from unitylab.training.devices import keeping_grad_mode

USUAL_BUDGET = 1_200_000, 180.0  # steps and seconds
_RUN = 1 / 12  # of the budget, for each training run
_PROOFS = 2  # seeds
_MOST_GUESSES = 5  # while no meant episode is known to choose by
_PROMISING = 0.6  # of a trial's episodes as meant


def repair(report: Report, *, steps: int | None = None, seconds: float | None = None) -> Proposal:
    """The smallest change found after which a freshly trained agent does what was meant. It changes nothing.

    The budget is `steps` agent steps or `seconds`; with neither, 1,200,000 and 180.
    """
    if not isinstance(report, AuditReport):
        raise UsageError(f"repair takes the report that ul.audit returns, not {report!r:.80}.")
    if report.evidence is None:
        raise UsageError("This audit was stopped before anything had been played. Run it again.")
    stepper_of(report.evidence.setting.env).require_open()
    search = _Search(report, report.evidence, Budget(steps, seconds, USUAL_BUDGET))
    try:
        with keeping_grad_mode():
            run(search.running())
    except KeyboardInterrupt:
        warn("The repair was interrupted. It lists what it had tried.")
        search.proposal.sentence = "No repair was found before the search was interrupted."
    search.proposal.spent = search.budget.in_words()
    return search.proposal


class _Search:
    def __init__(self, report: AuditReport, evidence: Evidence, budget: Budget) -> None:
        self._report, self._evidence, self.budget = report, evidence, budget
        self._base, self._judge = evidence.setting.conditions.shaping, evidence.judge
        # Every player's episodes, paid by the reward as it was audited.
        self._played = dict(evidence.played)
        if any(one.thumbed for one in report.gallery):
            self._judge = Thumbed(report.gallery, evidence.judge, self._played)
        elif isinstance(self._judge, Guessed) and report.verdict != "flawed":
            raise UsageError(
                "A repair must know what was meant. Give each behaviour in report.gallery a thumb up or "
                "down, or audit again with intended= or reference=."
            )
        self._seeds = np.random.default_rng(evidence.seed)
        self.proposal = Proposal("", float("nan"), float("nan"))

    def running(self) -> Job[None]:
        proposal = self.proposal
        failed: list[list[Change]] = []
        with self.budget.progress(f"Repairing {self._report.name}"):
            if LEARNER not in self._played and not (
                yield from self._trained(LEARNER, self._base, proof=True)
            ):
                proposal.sentence = "No repair was tried: the budget does not pay for one training run."
                return
            proposal.before = proposal.after = self._share(LEARNER)
            proposal.compared = (self._habit(LEARNER),)
            if proposal.before >= LEARNED and self._report.verdict != "flawed":
                proposal.sentence = "There is nothing to repair: a learner already does what was meant."
                return
            while changes := self._next(failed):
                call, words = call_for(changes, self._base), ", and ".join(one.words for one in changes)
                name = f"learner of change {len(failed) + 1}"
                if not (yield from self._trained(name, shaping_from(call, self._base))):
                    break
                is_proven = self._share(name) >= _PROMISING and (yield from self._proving(name, call))
                proposal.trials.append(Trial(words, self._share(name), self._habit(name).manner))
                if is_proven:
                    proposal.sentence, proposal.after = f"{words[0].upper()}{words[1:]}.", self._share(name)
                    proposal.code = "import unitylab as ul\n" * ("ul." in call) + call
                    proposal.csharp = csharp_for(changes, self._base)
                    proposal.reward = functools.partial(shaping_from, call, self._base)
                    proposal.compared += (self._habit(name),)
                    return
                failed.append(changes)
        cause = (
            "the budget ran out; raise steps= or seconds="
            if changes
            else "no other puts what was meant ahead"
        )
        proposal.sentence = (
            f"No repair was found. It tried {counted(len(proposal.trials), 'change')}, and {cause}."
        )

    def _proving(self, name: str, call: str) -> Job[bool]:
        """A change that was chosen for doing well once must do so again, with ul.PPO as it comes."""
        for _ in range(_PROOFS):
            has_trained = yield from self._trained(name, shaping_from(call, self._base), proof=True)
            if not has_trained or self._share(name) < LEARNED:
                return False
        return True

    def _trained(self, name: str, shaping: Shaping, proof: bool = False) -> Job[bool]:
        setting, seed = self._evidence.setting.paying(shaping), int(self._seeds.integers(2**31))
        arena, steps = (
            Arena(setting, self.budget, seed=seed, most_agents=USUAL_AGENTS),
            _RUN * self.budget.steps,
        )
        learner = arena.learner(PPO, small=not proof)
        if self.budget.left - arena.round < (1 if proof else 1 + _PROOFS) * steps:
            return False
        if not (yield from arena.train(learner, steps, until_settled=not proof)):
            return False
        self._played[name] = reshaped((yield from arena.play(learner, 2 * arena.crowd)), self._base)
        # A learner that seemed settled on next to nothing may be about to find the way.
        is_lost = self._share(name) < _PROMISING and not self._habit(name).typical.terminated
        if is_lost and (yield from arena.train(learner, steps - learner.steps)):
            self._played[name] = reshaped((yield from arena.play(learner, 2 * arena.crowd)), self._base)
        if isinstance(self._judge, Guessed):  # a goal may have come to light
            self._judge = Guessed(self._played)
        return True

    def _strategies(self, *players: str) -> list[Strategy]:
        return strategies_in(self._played, self._judge, self._evidence.objective, players)

    def _share(self, player: str) -> float:
        return sum(one.share for one in self._strategies(player) if one.opinion)

    def _habit(self, player: str) -> Strategy:
        return max(self._strategies(player), key=lambda one: one.share)

    def _next(self, failed: list[list[Change]]) -> list[Change]:
        strategies, evidence = self._strategies(), self._evidence
        bar = bar_among(strategies, evidence.blind_worth)
        meant = [
            one for one in strategies if one.opinion and (one.is_practised or (bar and one is bar.strategy))
        ]
        unmeant = [one for one in strategies if one.opinion is False and len(one.episodes) >= 3]
        tried = [LEARNER, *(name for name in self._played if name not in evidence.played)]
        shown = [one for finding in self._report.findings if finding.is_flaw for one in finding.compared[:1]]
        exploits = [*shown[:1], *(one for one in unmeant if one.player in tried and one.share >= 0.2)]
        if not exploits or (not meant and len(failed) >= _MOST_GUESSES):
            return []
        stake = max(abs(exploits[0].worth - evidence.blind_worth), bar.stake if bar else 0) or 1.0
        if bar:
            stake = min(stake, 2 * sum(map(abs, bar.strategy.terms.values()))) or stake
        wanted = Episodes([one for group in meant for one in group.episodes[:24]]) if meant else None
        blind = self._played[RANDOM]
        edits = {
            (edit.term, edit.code): edit
            for exploit in (exploits[-1], exploits[0])
            for edit in edits_for(exploit.episodes[:16], wanted, blind[:16], stake)
        }
        return Screening(meant, [exploits[0], *unmeant], blind, evidence.objective).best(
            list(edits.values()), stake, failed
        )
