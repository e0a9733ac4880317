"""POCA's critic, which sees every member of a group."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, one_hot, silu

from unitylab.data.specs import BehaviorSpec
from unitylab.training.networks.body import Body
from unitylab.training.networks.critic import NormalizedValueHeads
from unitylab.training.networks.layers import linear, mlp
from unitylab.training.networks.normalizers import ObservationNormalizer
from unitylab.training.settings import Network

_WIDEST, _HEADS = 128, 4  # a wider attention would cost more than all the rest


class Groups(NamedTuple):
    """What the critic is given. The first three have a row for each member."""

    obs: list[Tensor]
    actions: Tensor
    memory: Tensor | None
    members: Tensor  # (rows, the largest group): each row's own member and then its mates, or -1


class GroupCritic(nn.Module):
    """Each member becomes a token. They attend to each other and are averaged, so any number of them fits.

    It has no memory of its own. It reads each member's, which is blank when that member's episode begins.
    """

    def __init__(
        self, normalizer: ObservationNormalizer, spec: BehaviorSpec, network: Network, signals: Sequence[str]
    ) -> None:
        super().__init__()
        self.normalizer, self._actions = normalizer, spec.action_spec
        size = min(_WIDEST, network.hidden_units + -network.hidden_units % _HEADS)
        self.body = Body(
            spec, network.changed(memory=None), network.memory.memory_size if network.memory else 0
        )
        self.seeing = linear(self.body.size, size)
        self.doing = linear(self._actions.continuous_size + sum(self._actions.discrete_branches), size)
        self.attention = nn.MultiheadAttention(size, _HEADS, batch_first=True)
        self.layers = mlp(size + 1, size, 1)
        self.heads = NormalizedValueHeads(size, signals)

    def forward(self, groups: Groups) -> tuple[Tensor, Tensor]:
        """Each row's value and its baseline, both (rows, signals) and standardised.

        The baseline also knows what the row's mates did, and is blind to its own action alone.
        """
        memory = [] if groups.memory is None else [groups.memory]
        seeing = self.seeing(self.body([*self.normalizer(groups.obs), *memory])[0])
        acting = seeing + self.doing(self._as_numbers(groups.actions))
        members, absent = groups.members.clamp(min=0), groups.members < 0
        counterfactual = torch.cat([seeing[members[:, :1]], acting[members[:, 1:]]], dim=1)
        values, baselines = self._worth(
            torch.cat([seeing[members], counterfactual]), absent.repeat(2, 1)
        ).chunk(2)
        return values, baselines

    def _worth(self, tokens: Tensor, absent: Tensor) -> Tensor:
        tokens = layer_norm(silu(tokens), tokens.shape[-1:])
        heard = self.attention(tokens, tokens, tokens, key_padding_mask=absent, need_weights=False)[0]
        present = (~absent).float().unsqueeze(2)
        count = present.sum(1)
        mean = (layer_norm(tokens + heard, tokens.shape[-1:]) * present).sum(1) / count
        return self.heads(self.layers(torch.cat([mean, count.log()], dim=1)))

    def _as_numbers(self, actions: Tensor) -> Tensor:
        continuous, chosen = actions.split(
            [self._actions.continuous_size, self._actions.discrete_size], dim=1
        )
        sizes = enumerate(self._actions.discrete_branches)
        return torch.cat(
            [continuous, *(one_hot(chosen[:, i].long(), size).float() for i, size in sizes)], dim=1
        )
