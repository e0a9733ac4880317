"""The inspector for recorded episodes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from PIL import Image

from unitylab.data.episodes import Episode, origin_of
from unitylab.data.opinions import Opinionated
from unitylab.data.origin import mode_in_words
from unitylab.data.specs import BehaviorSpec
from unitylab.data.text import counted
from unitylab.envs.jobs import Job
from unitylab.views import moment
from unitylab.views.live import Actions, View
from unitylab.views.markup import Html, button, heading, join, muted, number, region, stack, status, tag
from unitylab.views.moment import Track
from unitylab.views.parts import pager
from unitylab.views.stills import episode_still

FRAME = join([region("episode"), region("timeline"), moment.FRAME])
_STEPS_PER_SECOND = 15


class Reel:
    """A place in a list of episodes: which one, and which step."""

    def __init__(
        self, episodes: Sequence[Episode], described: BehaviorSpec, model: Opinionated | None
    ) -> None:
        self.episodes, self._described, self._model = episodes, described, model
        self.open(0)

    def open(self, index: int) -> None:
        self.index, self.at = max(0, min(index, len(self.episodes) - 1)), 0
        self.episode = self.episodes[self.index]
        self.track = Track.of_episode(self.episode)

    def scrub(self, at: int) -> None:
        self.at = max(0, min(at, len(self.track)))

    def actions(self) -> Actions:
        return {
            "episode": lambda value: self.open(self.index + int(value)),
            "scrub": lambda value: self.scrub(int(value)),
            "nudge": lambda value: self.scrub(self.at + int(value)),
        }

    def regions(self, *controls: Html) -> dict[str, Html]:
        episode, last = self.episode, len(self.episodes) - 1
        mode = mode_in_words(origin_of(episode).mode)
        facts = [f"agent {episode.agent_id}", mode, f"return {number(episode.total_reward)}"]
        about = join([", ".join(filter(None, facts)), ", ", status(episode.outcome)])
        row = tag(
            "div.ul-row",
            *controls,
            pager(
                "nudge", "step", self.at == 0, self.at == len(episode), f"step {self.at} of {len(episode)}"
            ),
            pager(
                "episode",
                "episode",
                self.index == 0,
                self.index == last,
                f"episodes[{self.index}] of {last + 1:,}",
            ),
            muted(about),
        )
        return {
            "episode": row,
            "timeline": moment.timeline(self.track, self.at, self._model),
            **moment.regions(self.track, self.at, "What the agent saw", self._described, self._model),
        }


class Replay(View):
    """Scrub through episodes that were played or loaded earlier."""

    _frame = join([region("heading"), region("problems"), FRAME])

    def __init__(self, name: str, reel: Reel) -> None:
        super().__init__()
        self._name, self._reel = name or "Episodes", reel

    def __repr__(self) -> str:
        lines = [f"{index}: {episode!r}" for index, episode in enumerate(self._reel.episodes[:12])]
        return "\n".join([f"Inspector of {counted(len(self._reel.episodes), 'recorded episode')}", *lines])

    def _actions(self) -> Actions:
        return {**self._reel.actions(), "play": lambda _: self._toggle()}

    def _toggle(self) -> None:
        if self._task and self._running:
            self._task.stop()
        else:
            self._launch(self._playing(), None)

    def _playing(self) -> Job[None]:
        reel = self._reel
        reel.scrub(reel.at % len(reel.track))
        while reel.at < len(reel.track):
            yield 1 / _STEPS_PER_SECOND
            reel.scrub(reel.at + 1)
            self._panel.refresh()

    def _regions(self) -> dict[str, Html]:
        title = heading(self._name, counted(len(self._reel.episodes), "recorded episode"))
        play = button("Pause" if self._running else "Play", "play", kind="primary")
        return {"heading": stack(title), **self._reel.regions(play)}

    def _still(self) -> Image.Image:
        reel = self._reel
        return episode_still(
            self._name, repr(reel.episode), reel.track.picture(reel.at), "Run the cell to use the inspector."
        )


def actions_on(reel: Callable[[], Reel | None]) -> Actions:
    """A reel's controls, for a view that opens one later."""

    def press(name: str, value: str) -> None:
        if opened := reel():
            opened.actions()[name](value)

    return {name: functools.partial(press, name) for name in ("episode", "scrub", "nudge")}
