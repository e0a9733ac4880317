"""`start_from=`: a new model that begins with the policy and the normaliser of another."""

from __future__ import annotations

import copy
import math
import os

import torch

from unitylab.data.errors import UsageError
from unitylab.data.mismatch import require_fit
from unitylab.training.model import Model
from unitylab.training.networks.actor import Actor
from unitylab.training.networks.soft import SoftActor
from unitylab.training.saving.archive import opened, require_backed
from unitylab.training.saving.state import layers_of, require_layout
from unitylab.training.settings import Network

Source = Model | str | os.PathLike[str]


class StartingPoint:
    def __init__(self, source: Source) -> None:
        self._actor: Actor | None = None
        if isinstance(source, Model):
            self.class_name = type(source).__name__
            self._actor, self._spec, self._network = source.actor, source.spec, source.network
            self._weights, self._layout = source.actor.state_dict(), layers_of(source.actor, "actor")
        elif isinstance(source, str | os.PathLike):
            with opened(source) as (state, size):
                self._spec, self._network, self._weights = (
                    state["spec"],
                    state["network"],
                    state["parts"]["actor"],
                )
                self.class_name = state["subclass"] or state["kind"]
                self._layout = {
                    path: words.partition(", the same as")[0]
                    for path, words in (state["layout"] or {}).items()
                }
                if not state["own_encoder"]:
                    require_backed(lambda: Actor(self._spec, self._network).state_dict(), size)
        else:
            raise UsageError(f"start_from takes a model or the path of a save, not {source!r:.80}.")
        self.is_edited = False

    def network_for(self, given: Network | None) -> Network:
        return with_encoder(self._network, given)

    def fill(self, actor: Actor) -> Actor:
        """Returns the actor to use, which is a copy of the source's if its layers were edited."""
        require_fit("The model to start from", self._spec, "The behaviour", actor.spec)
        built, device = layers_of(actor, "actor"), next(actor.parameters()).device
        if type(self._actor) is type(actor) and self._actor is not None and built != self._layout:
            self.is_edited = True
            return copy.deepcopy(self._actor).to(device).requires_grad_()
        if self._layout:
            require_layout(
                *(
                    {path: words for path, words in one.items() if path.startswith("actor.body")}
                    for one in (self._layout, built)
                )
            )
        try:
            actor.load_state_dict(_for_squashing_of(actor, dict(self._weights)))
        except RuntimeError as error:
            raise UsageError(
                f"The policy to start from has other layers than this one's: {error!s:.300}"
            ) from error
        return actor


def with_encoder(saved: Network, given: Network | None) -> Network:
    """The saved network with the given one's encoder. Whatever else is given must agree with it."""
    given = given or Network()
    for name, value in given:
        if name != "encoder" and name in given.model_fields_set and value not in (getattr(saved, name), None):
            raise UsageError(
                f"Those weights are for a network with {name}={getattr(saved, name)!r}, not {value!r}. "
                "Leave that setting out."
            )
    return saved.changed(encoder=given.encoder) if given.encoder else saved


def _for_squashing_of(actor: Actor, weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """SAC squashes by tanh where the others clip and divide. Between them, this keeps small actions alike."""
    if isinstance(actor, SoftActor) and "log_std" in weights:
        scale = SoftActor.raw_range / Actor.raw_range
        weights["spread.weight"] = torch.zeros_like(weights["mean.weight"])
        weights["spread.bias"] = weights.pop("log_std") + math.log(scale)
    elif not isinstance(actor, SoftActor) and "spread.bias" in weights:
        scale = Actor.raw_range / SoftActor.raw_range
        weights["log_std"] = torch.zeros_like(weights.pop("spread.bias"))
        del weights["spread.weight"]
    else:
        return weights
    return weights | {name: weights[name] * scale for name in ("mean.weight", "mean.bias")}
