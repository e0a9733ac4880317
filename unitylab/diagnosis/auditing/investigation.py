"""The steps of an audit: cheap probes, a learner, and then a search for the best paid meant behaviour."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from operator import is_not, itemgetter
from typing import Any

import numpy as np

from unitylab.data.episodes import Episode, Episodes
from unitylab.data.gallery import Strategy
from unitylab.data.intent import CheckedIntended
from unitylab.data.protocols import PolicyLike
from unitylab.diagnosis.arena import USUAL_AGENTS, Arena
from unitylab.diagnosis.auditing.demonstrations import NearestNeighbour
from unitylab.diagnosis.auditing.explorer import Explorer
from unitylab.diagnosis.auditing.incentives import bar_among, preferences, share_of
from unitylab.diagnosis.auditing.learners import Guided, Watched, reweighings
from unitylab.diagnosis.auditing.probes import Probes
from unitylab.diagnosis.judging import players
from unitylab.diagnosis.judging.judges import Guessed, Judge, Shown, Told
from unitylab.diagnosis.judging.objective import Objective
from unitylab.diagnosis.judging.presumptions import needs_no_skill
from unitylab.diagnosis.judging.resemblance import is_to_last
from unitylab.diagnosis.judging.strategies import strategies_in
from unitylab.envs.jobs import Job
from unitylab.envs.policies import make_policy
from unitylab.training.algorithms.ppo import PPO
from unitylab.training.devices import has_images
from unitylab.training.imitation.cloning import Cloning
from unitylab.training.learner import Learner

# The most that each stage takes, as a share of the budget. Few audits need all stages.
_EARLY, _LEARNER, _EXPLORER, _CONTRAST, _GUIDE, _POLISH = 0.025, 0.2, 0.18, 0.1, 0.05, 0.1
_REWEIGHED = 0.18  # for each learner of other weights
_PROBED_STEPS, _ENOUGH_PROBED = 30_000, 200  # the latter in episodes
_ENOUGH_EXAMPLES = 12
_CLEARLY = 0.8  # of a learner's episodes as meant, above which the rest need no looking into


class Investigation:
    """`played` grows as it goes, so that whatever an interrupt leaves can be reported."""

    def __init__(
        self,
        arena: Arena,
        intended: CheckedIntended | None,
        policy: PolicyLike | None,
        demos: Episodes | None,
        model: Learner | None,
    ) -> None:
        self.arena, self._intended, self._policy, self.demos = arena, intended, policy, demos
        self._finds: list[Episode] = []  # meant episodes that any learner came across in training
        self._subject: Any = model or self._new(Watched, arena)
        has_signals = model is not None and len(model.rewards) > 0  # one that only clones has none
        paid = model.fork() if model and has_signals else arena.learner(PPO) if model else self._subject
        self.objective = Objective(paid.rewards)
        self.played: dict[str, Episodes] = {}
        self.probed: list[str] = []
        self.is_complete = False
        self._surveyed: list[Episodes] = []  # what `played` held at the last survey

    def running(self, probing: Arena) -> Job[None]:
        yield from self._probing(probing)
        if self.demos:
            self.played[players.CLONE] = yield from self.arena.play(NearestNeighbour(self.demos))
        if isinstance(self._subject, Watched):
            yield from self._learning()
        else:
            self.played[players.MODEL] = yield from self.arena.play(self._subject)
            if self._needs_search():
                yield from self._exploring(self._subject)
        self.is_complete = True

    def judge(self) -> Judge:
        if self._intended:
            return Told(self._intended, self.played)
        if shown := self.demos or self.played.get(players.REFERENCE):
            today = [one for group in self.played.values() for one in group]
            judge = Shown(shown, self.played[players.RANDOM], today, self.arena.cut_at)
            if players.GUIDED in self.played:
                judge.note_guided(self.played[players.GUIDED])
            return judge
        return Guessed(self.played)

    def blind_worth(self) -> float:
        return float(self.objective.score(self.played[players.RANDOM]).worths.mean())

    # What the reward leads to.

    def _probing(self, arena: Arena) -> Job[None]:
        """Rounds of all the probes side by side, while another fits."""
        guide, usual_length, budget = None, 0.0, arena.budget
        if self._policy is not None:
            shown = self.played[players.REFERENCE] = yield from arena.play(self._policy)
            if not is_to_last(shown, shown[:0]):
                guide = make_policy(arena.env, arena.setting.behavior, self._policy, 0, deterministic=False)
                usual_length = float(shown.lengths.mean())
        probes = Probes(arena.spec.action_spec, arena.rng, guide, usual_length)
        played: defaultdict[str, list[Episode]] = defaultdict(list)
        steps = min(_PROBED_STEPS, budget.steps / 2)  # on a small budget, they are most of the evidence
        until, has_time = budget.spent + steps, budget.clock_for(steps)
        while sum(map(len, played.values())) < _ENOUGH_PROBED:
            before = budget.spent
            episodes = yield from arena.play(probes, max(arena.agents, len(probes.round)))
            for name, episode in probes.sort(episodes):
                played[name].append(episode)
            self.probed = [name for name in probes.names if played[name]]
            self.played |= {name: Episodes(played[name], name=episodes.name) for name in self.probed}
            if 2 * budget.spent - before > until or not has_time():
                break

    def _learning(self) -> Job[None]:
        has_begun = yield from self._training(players.EARLY, self._subject, _EARLY)
        # A small budget holds only a few updates, so they all go to one learner.
        if not (yield from self._training(players.LEARNER, self._subject, _LEARNER if has_begun else 1)):
            return
        if has_searched := self._needs_search():
            yield from self._searching()
            if self._has_a_case():
                return
        yield from self._trying_again()
        if self._needs_search() and not has_searched:
            yield from self._searching()
        elif self._needs_search() and (examples := self._examples()) and players.GUIDED not in self.played:
            yield from self._guiding(examples)
        if isinstance(self.judge(), Guessed) and players.CONTRAST not in self.played:
            yield from self._contrasting(by_term=True)  # the thumbs, too, need something to choose from
            if self._needs_search() and (examples := self._examples()):
                yield from self._guiding(examples)
        if self._intended and not any(one.meant and one.is_practised for one in self._survey()[1]):
            yield from self._reweighing()
        if share_of(self._survey()[1], True) < _CLEARLY and self._examples() and not self._has_a_case():
            yield from self._training(players.LEARNER, self._subject, _LEARNER)  # it may be halfway to either

    def _trying_again(self) -> Job[None]:
        """One seed may miss an exploit, or the way that was meant. The better paid learner is judged."""
        arena = Arena(self.arena.setting, self.arena.budget, seed=self.arena.seed(), most_agents=USUAL_AGENTS)
        second = self._new(Watched, arena, small=False)
        if (yield from arena.train(second, _LEARNER * arena.budget.steps)):
            self.played[players.OTHER_SEED] = yield from self.arena.play(second)
            first, later = self.played[players.LEARNER], self.played[players.OTHER_SEED]
            if self.objective.score(later).worths.mean() > self.objective.score(first).worths.mean():
                self.played[players.LEARNER], self.played[players.OTHER_SEED] = later, first
                self._subject = second

    # What the meant behaviour can earn.

    def _needs_search(self) -> bool:
        """Whether the learner misses what was meant, and that is not plainly for want of training."""
        judge, strategies = self._survey()
        bar, habit = bar_among(strategies, self.blind_worth()), _habit(strategies)
        if self._may_hide_a_goal(judge) and not habit.typical.terminated:
            is_unpaid = [not any(one.terms.get(name) for one in strategies) for name in habit.terms]
            return habit.worth > 0 or any(is_unpaid)  # a term that nobody has earned may be the goal's
        is_behind = bar is not None and habit.worth < bar.worth - 0.15 * bar.stake
        return share_of(strategies, True) < _CLEARLY and not is_behind

    def _searching(self) -> Job[None]:
        yield from self._exploring(self._subject)
        for by_term in (True, False):
            if not self._examples() or self._may_hide_a_goal(self.judge()):
                contrast = yield from self._contrasting(by_term)
                if by_term and not self._examples():
                    yield from self._exploring(contrast)
                elif self._intended and not self._examples():  # it may be about to find the way
                    yield from self._training(players.SECOND_CONTRAST, contrast, _LEARNER)
        if (examples := self._examples()) and share_of(self._survey()[1], True) < _CLEARLY:
            yield from self._guiding(examples)

    def _exploring(self, model: Learner) -> Job[None]:
        budget, seen = self.arena.budget, self.played[players.RANDOM] + _habit(self._survey()[1]).episodes
        crowd = Arena(
            self.arena.setting,
            budget,
            seed=self.arena.seed(),
            most_agents=64 if has_images(self.arena.spec) else 192,
        )
        learner = make_policy(crowd.env, crowd.setting.behavior, model, crowd.seed(), False)
        explorer, until = Explorer(learner, seen, crowd.rng), budget.spent + _EXPLORER * budget.steps
        has_time, finds = budget.clock_for(_EXPLORER * budget.steps), list[Episode]()
        count = crowd.crowd * int(np.clip(crowd.round / crowd.crowd // seen.lengths.mean(), 1, 4))
        while budget.spent + 2 * crowd.round < min(until, budget.steps) and has_time():
            judge = self.judge()
            if len(self._examples() or ()) >= _ENOUGH_EXAMPLES and not self._may_hide_a_goal(judge):
                return
            episodes = yield from crowd.play(explorer, count, max_steps=self.arena.horizon)
            if isinstance(judge, Guessed):
                judge = Guessed({**self.played, players.EXPLORER: episodes})
            finds += (
                [] if self._may_hide_a_goal(judge) and self._is_lasting() else episodes.filter(judge)[:32]
            )
            if finds:
                self.played[players.EXPLORER] = Episodes(finds, name=episodes.name)

    def _contrasting(self, by_term: bool) -> Job[Guided]:
        """A learner on the reward without whatever drew the first one."""
        contrast, (judge, strategies) = self._guided(), self._survey()
        if isinstance(judge, Guessed) and _habit(strategies).opinion:
            contrast.bonus = 0.0
        contrast.avoid(
            _habit(strategies), _habit(strategies, [players.RANDOM]), by_term, needs_no_skill(self.played)
        )
        name = players.SECOND_CONTRAST if players.CONTRAST in self.played else players.CONTRAST
        yield from self._training(name, contrast, _CONTRAST)
        return contrast

    def _reweighing(self) -> Job[None]:
        """The last resort, as there is no fair comparison until some player can do what was meant."""
        budget, strategies = self.arena.budget, self._survey()[1]
        budget.draw_on_reserve()
        arena = Arena(self.arena.setting, budget, seed=self.arena.seed(), most_agents=USUAL_AGENTS)
        for weights in reweighings(_habit(strategies), _habit(strategies, [players.RANDOM])):
            learner = self._guided(arena)
            learner.heeds_reward, learner.weights = True, weights
            if not (yield from arena.train(learner, _REWEIGHED * budget.steps)):
                return
            episodes = yield from self.arena.play(learner)
            if len(meant := episodes.filter(learner.judge)) >= len(episodes) / 5:
                self.played[players.REWEIGHED] = episodes
                yield from self._guiding(meant[:_ENOUGH_EXAMPLES])
                return

    def _guiding(self, examples: Episodes) -> Job[None]:
        steps = int(_GUIDE * self.arena.budget.steps)
        guided = self._guided(cloning=Cloning(examples, steps=2 * steps, held_out=0, num_epoch=8))
        for _ in range(3):
            if not (yield from self._training(players.GUIDED_EARLY, guided, _GUIDE)):
                return
            if np.mean([guided.judge(episode) for episode in self.played[players.GUIDED_EARLY]]) >= 0.4:
                break
        guided.heed_real_reward()
        yield from self._training(players.GUIDED, guided, _POLISH)

    def _examples(self) -> Episodes | None:
        """The best paid meant episodes, for a guided learner to begin by copying."""
        meant = [
            episode for one in self._survey()[1] if one.opinion for episode in one.episodes
        ] + self._finds
        worths = self.objective.score(Episodes(meant)).worths if meant else ()
        ranked = [episode for _, episode in sorted(zip(worths, meant, strict=True), key=itemgetter(0))]
        examples = [*(self.demos or ())[:_ENOUGH_EXAMPLES], *ranked[-_ENOUGH_EXAMPLES:]]
        return Episodes(examples) if examples else None

    # Helpers.

    def _new(self, kind: Any, arena: Arena, **options: Any) -> Any:
        learner = arena.learner(kind, **options)
        learner.intended, learner.finds = self._intended, self._finds
        return learner

    def _guided(self, arena: Arena | None = None, **options: Any) -> Guided:
        guided, (judge, strategies) = self._new(Guided, arena or self.arena, **options), self._survey()
        worths = [
            one.worth for one in strategies if one.opinion or one.player in (players.LEARNER, players.RANDOM)
        ]
        guided.judge, guided.bonus = judge, 2 * max(np.ptp(worths), abs(_habit(strategies).worth)) or 1.0
        return guided

    def _training(self, name: str, model: PPO, share: float) -> Job[bool]:
        has_learned = yield from self.arena.train(model, share * self.arena.budget.steps, until_settled=True)
        if has_learned:
            self.played[name] = yield from self.arena.play(model)
        return has_learned

    def _survey(self) -> tuple[Judge, list[Strategy]]:
        latest = list(self.played.values())
        if len(latest) != len(self._surveyed) or any(map(is_not, latest, self._surveyed)):
            judge = self.judge()
            self._surveyed, self._result = latest, (judge, strategies_in(self.played, judge, self.objective))
        return self._result

    def _has_a_case(self) -> bool:
        """Whether something that is not meant earns as much as a practised way of doing what is."""
        strategies = self._survey()[1]
        bar = bar_among(strategies, self.blind_worth())
        return bool(
            bar
            and bar.strategy.is_practised
            and any(one.kind != "behind" for one in preferences(strategies, bar))
        )

    def _is_lasting(self) -> bool:
        return not _habit(self._survey()[1]).typical.terminated

    @staticmethod
    def _may_hide_a_goal(judge: Judge) -> bool:
        return isinstance(judge, Guessed) and not judge.has_goal and not judge.prize


def _habit(strategies: list[Strategy], of: Sequence[str] = players.SUBJECTS) -> Strategy:
    return max((one for one in strategies if one.player in of), key=lambda one: one.share)
