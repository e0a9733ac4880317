"""ML-Agents' wrappers, with the old Gym and PettingZoo APIs. `unitylab.adapters` has today's."""

__all__ = ["unity_aec_env", "unity_gym_env", "unity_parallel_env"]
