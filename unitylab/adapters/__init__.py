"""An open environment behind other libraries' interfaces.

You still own the environment: closing an adapter leaves it open. Behaviours that an adapter leaves out idle.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from unitylab.data.extras import import_extra
from unitylab.envs.environment import Environment

if TYPE_CHECKING:
    from gymnasium.vector import AutoresetMode

    from unitylab.adapters.parallel import ParallelAdapter
    from unitylab.adapters.sb3 import SB3Adapter
    from unitylab.adapters.single import SingleAdapter
    from unitylab.adapters.vector import VectorAdapter

__all__ = ["to_gymnasium", "to_pettingzoo", "to_sb3", "to_vector_env"]


def to_gymnasium(env: Environment, behavior: str | None = None) -> SingleAdapter:
    """A `gymnasium.Env`, for a behaviour with one agent."""
    import_extra("gymnasium", "to_gymnasium")
    from unitylab.adapters.single import SingleAdapter

    return SingleAdapter(env, behavior)


def to_vector_env(
    env: Environment, behavior: str | None = None, *, autoreset_mode: AutoresetMode | str = "SameStep"
) -> VectorAdapter:
    """A `gymnasium.vector.VectorEnv` with a slot for each agent.

    With "SameStep", an episode's last observation is in `info["final_obs"]`. Some of Gymnasium's wrappers
    need "NextStep". A scene cannot hold one agent still, so there a restarted agent idles for its first step.
    """
    import_extra("gymnasium", "to_vector_env")
    from unitylab.adapters.vector import VectorAdapter

    return VectorAdapter(env, behavior, autoreset_mode)


def to_pettingzoo(env: Environment, behavior: str | None = None) -> ParallelAdapter:
    """A `pettingzoo.ParallelEnv` over one behaviour's agents, or by default over all agents.

    Agents may decide at different steps, and come and go. Each plays one episode between two resets.
    """
    import_extra("pettingzoo", "to_pettingzoo")
    from unitylab.adapters.parallel import ParallelAdapter

    return ParallelAdapter(env, behavior)


def to_sb3(env: Environment, behavior: str | None = None) -> SB3Adapter:
    """A Stable-Baselines3 `VecEnv` with a slot for each agent."""
    import_extra("stable_baselines3", "to_sb3")
    from unitylab.adapters.sb3 import SB3Adapter

    return SB3Adapter(env, behavior)
