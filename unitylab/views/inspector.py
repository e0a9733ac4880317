"""`ul.inspect`: step an environment by hand, and see what each agent sees."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from unitylab._display import in_notebook
from unitylab.data.agents import Agent
from unitylab.data.protocols import PolicyLike
from unitylab.data.text import counted
from unitylab.envs.environment import Environment
from unitylab.views import parts
from unitylab.views.markup import Html, button, heading, join, muted, region, stack, tag
from unitylab.views.pilot import Pilot
from unitylab.views.roster import Roster
from unitylab.views.stills import Bundle, bundle, inspector_still

if TYPE_CHECKING:
    from unitylab.views.panel import Panel

_FRAME = join(
    [
        region("heading"),
        region("controls"),
        region("problems"),
        tag("div.ul-columns", region("scene"), region("observations")),
        region("move"),
        region("explanation", aria_live="polite"),
        region("agents"),
    ]
)


def inspect(env: Environment, policy: PolicyLike | Mapping[str, PolicyLike] | None = None) -> Inspector:
    """Step `env` by hand, pick an agent, and see its observations, action and reward.

    `policy` acts when you press Step: "random" (the default), "idle", "expert", a model or a function.
    With several behaviours it can be a dict of those.
    """
    return Inspector(Pilot(env, "random" if policy is None else policy))


class Inspector:
    """Every redraw reads the environment afresh, since other cells move it too."""

    def __init__(self, pilot: Pilot) -> None:
        self._pilot, self._env, self._roster = pilot, pilot.env, Roster()
        self._drawn: object = None

    def __repr__(self) -> str:
        if self._env.closed:
            return f"Inspector of {self._env.name}, which is closed"
        title = f"Inspector of {self._env.name}, {self._moment()}, train_mode={self._env.train_mode}"
        return f"{title}\n{self._pilot.stepper.steps!r}\n{self._env.agents!r}"

    def _repr_mimebundle_(self, **options: object) -> Bundle:
        self._panel.refresh()
        widget = self._panel._repr_mimebundle_()
        assert widget is not None
        agents = self._env.agents
        chosen = self._roster.chosen(agents, list(self._env.behaviors))
        picture = None if chosen is None else self._env.picture(chosen.agent_id, chosen.behavior)
        remarks = [f"{self._moment()},", counted(len(agents), "agent")]
        data, metadata = bundle(
            inspector_still(self._env.name, remarks, self._roster.page(agents), picture), repr(self)
        )
        return {**widget[0], **data}, {**widget[1], **metadata}

    @cached_property
    def _panel(self) -> Panel:
        from unitylab.views.panel import Panel  # a terminal has no use for the widget libraries

        actions: dict[str, Callable[[str], object]] = {
            "reset": lambda _: self._env.reset(),
            "step": lambda _: self._pilot.step(),
            "train_mode": lambda value: setattr(self._env, "train_mode", value == "true"),
            "choose": self._roster.choose,
            "turn": self._roster.turn,
        }
        if in_notebook():
            self._follow_cells()
        return Panel(_FRAME, self._regions, actions)

    def _follow_cells(self) -> None:
        from IPython.core.getipython import get_ipython

        shell = get_ipython()
        assert shell is not None

        def after_cell(result: object) -> None:
            if self._drawn != self._state():
                self._panel.refresh()

        shell.events.register("post_run_cell", after_cell)

    def _state(self) -> object:
        stepper = self._pilot.stepper
        return stepper.moves, stepper.awaiting, stepper.train_mode, stepper.closed

    def _moment(self) -> str:
        steps = self._pilot.stepper.steps_since_reset
        return f"{counted(steps, 'step')} since the reset"

    def _regions(self) -> dict[str, Html]:
        self._drawn = self._state()
        self._pilot.stepper.require_open()
        agents, behaviors = self._env.agents, list(self._env.behaviors)
        chosen = self._roster.chosen(agents, behaviors)
        policy = "" if chosen is None else f" · policy: {self._pilot.policy_name(chosen.behavior)}"
        return {
            "heading": heading(self._env.name, self._moment() + policy),
            "controls": _controls(self._env.train_mode),
            "explanation": parts.explanations(self._pilot.stepper.steps),
            "agents": self._roster.to_html(agents, chosen, with_behavior=len(behaviors) > 1),
            **({} if chosen is None else self._agent_regions(chosen)),
        }

    def _agent_regions(self, agent: Agent) -> dict[str, Html]:
        spec = self._env.behaviors[agent.behavior]
        frame = self._pilot.stepper.ledgers[agent.behavior].latest_frame(agent.agent_id)
        assert frame is not None
        sensors = [
            parts.sensor(sensor, frame.sensors[index][0], index)
            for index, sensor in enumerate(spec.observation_specs)
        ]
        title = tag(
            "b", f"What agent {agent.agent_id} {'sees' if agent.status == 'deciding' else 'last saw'}"
        )
        return {
            "scene": parts.picture(self._env.picture(agent.agent_id, agent.behavior)),
            "observations": stack(title, *sensors, parts.mask(spec.action_spec, frame.mask[0])),
            "move": self._last_move(agent),
        }

    def _last_move(self, agent: Agent) -> Html:
        found = self._pilot.last_move(agent.behavior, agent.agent_id)
        title = tag("b", "Its last move")
        if found is None:
            return stack(title, muted("None to show yet. Press Step."))
        moves, row, age = found
        remarks = [f"{counted(age, 'step')} ago"] * (age > 0)
        if moves.ended[row]:
            remarks.append(
                "ended the previous episode"
                if agent.status in ("deciding", "waiting")
                else "ended the episode"
            )
        return stack(
            tag("p", title, " ", muted(", ".join(remarks))),
            tag(
                "div.ul-columns",
                parts.action(self._env.behaviors[agent.behavior].action_spec, moves.actions, row),
                parts.reward({name: float(values[row]) for name, values in moves.terms.items()}),
            ),
        )


def _controls(train_mode: bool) -> Html:
    # The switch sends the value that it offers, so it does what it shows even if a cell changed the mode.
    switch = button(
        "train_mode",
        "train_mode",
        not train_mode,
        role="switch",
        aria_checked=train_mode,
        data_key="train_mode",
    )
    pace = muted("True: full speed" if train_mode else "False: real time")
    return tag("div.ul-row", button("Reset", "reset"), button("Step", "step", kind="primary"), switch, pace)
