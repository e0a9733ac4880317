"""Value estimates, with one head for each reward signal."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class ValueHeads(nn.Module):
    """`outputs` values for each named signal. Heads come and go without disturbing the others."""

    def __init__(self, inputs: int, names: Sequence[str], outputs: int = 1) -> None:
        super().__init__()
        self.names, self._outputs = list(names), outputs
        self.layer = nn.Linear(inputs, len(names) * outputs)
        nn.init.xavier_uniform_(self.layer.weight)
        nn.init.zeros_(self.layer.bias)

    def forward(self, features: Tensor) -> Tensor:
        """(rows, signals × outputs)"""
        return self.layer(features)

    def serve(self, names: Sequence[str]) -> None:
        """Have heads for `names`, keeping what is known about the signals that stay."""
        heads = ValueHeads(self.layer.in_features, names, self._outputs).to(self.layer.weight.device)
        with torch.no_grad():
            for new, old in zip(heads.parameters(), self.parameters(), strict=True):
                known = dict(zip(self.names, old.split(self._outputs), strict=True))
                for name, head in zip(names, new.split(self._outputs), strict=True):
                    head.copy_(known.get(name, head))
        self.names, self.layer = heads.names, heads.layer
