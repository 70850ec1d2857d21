"""A model's gradients twice: as it is trained, and with a copy of each weight for each use."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from seqlaws.model_protocol import Tokens
from seqlaws_impls.models.readers import Reader
from seqlaws_impls.models.system import Generator, State, System


class _Copies(dict[str, Tensor]):
    """Weights of which each lookup gives a new leaf."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__(weights)
        self.given: dict[str, list[Tensor]] = defaultdict(list)

    def __getitem__(self, name: str) -> Tensor:
        self.given[name].append(super().__getitem__(name).detach().requires_grad_())
        return self.given[name][-1]


def _step_by_step(model: Reader) -> Callable[..., tuple[Tensor, State]]:
    """`recur` for one row, with a call of the layer, and so a lookup, for each position."""
    recur, states = model.recur, 2 if model.config.cell == "lstm" else 1
    shapes = model.shapes(model.config)

    def stepwise(
        name: str, x: Tensor, lengths: Tensor, state: State = (), reverse: bool = False
    ) -> tuple[Tensor, State]:
        state, outputs = state or (x.new_zeros(1, shapes[f"{name}.w_hh"][1]),) * states, {}
        for time in sorted(range(x.shape[1]), reverse=reverse):
            outputs[time], state = recur(name, x[:, [time]], torch.ones_like(lengths), state)
        return torch.cat([outputs[time] for time in sorted(outputs)], 1), state

    return stepwise


def _untied_logits(model: Any, source: Tokens, target: Tokens) -> Tensor:
    if isinstance(model, Reader):
        vars(model)["recur"] = _step_by_step(model)
    if not isinstance(model, Generator):
        logits: Tensor = model.logits([source])
        return logits
    decoder, steps = model.decoder([source]), []
    state = decoder.start()
    for token in (model.config.bos, *target[:-1]):
        step, state = decoder.step(state, [token])
        steps.append(step)
    return torch.stack(steps, 1)


@torch.enable_grad()
def tied_and_untied(
    system: System, source: Tokens, target: Tokens
) -> dict[str, tuple[Tensor, Tensor]]:
    """For each weight, the loss's gradient; and stacked, those of the negated score's copies."""
    kit, copies = system.kit, _Copies(system.weights)
    leaves = {name: one.detach().requires_grad_() for name, one in system.weights.items()}
    tied, untied = (type(system)(system.config, weights, kit) for weights in (leaves, copies))
    tokens, lengths, _ = kit.padded([target], "targets")
    score = kit.ops.sequence_log_prob(_untied_logits(untied, source, target), tokens, lengths).sum()
    for total in (tied.loss([source], [target], reduction="sum"), -score):
        total.backward()

    def gradient(leaf: Tensor) -> Tensor:
        return torch.zeros_like(leaf) if leaf.grad is None else leaf.grad

    return {
        name: (gradient(leaf), torch.stack([*map(gradient, copies.given[name] or [leaf.detach()])]))
        for name, leaf in leaves.items()
    }
