"""Laws of how a model is wired: its lengths, its distribution, its context, loss and gradients."""

from itertools import product

import numpy as np

from seqlaws.calls import Raised
from seqlaws.dtypes import Values
from seqlaws.expectations import Violation, expect, held, require
from seqlaws.model_protocol import Tokens
from seqlaws_properties.models.cases import STEPS, Batch
from seqlaws_properties.models.subject import Subject, alone, guard

_LONGEST = 20  # these laws gain nothing from long sources, which are dear in a real model
_LARGEST_ENUMERATED = 64  # vocabulary
_WIDEST_BEAM = 100


def _is_short(batch: Batch) -> bool:
    return batch.longest <= _LONGEST and len(batch.target) <= STEPS


def _labels(logits: Values, batch: Batch) -> Tokens:
    """A target for a model that only labels: one for each of its rows."""
    return tuple((np.resize(batch.target, len(logits)) % logits.shape[-1]).tolist())


def backends_agree(model: Subject, batch: Batch) -> None:
    """One set of weights gives the same log-probabilities on every backend."""
    for name, other in model.inside.on_other_backends().items():
        for row, source in enumerate(batch.sources):
            expected = alone(other, source, batch.target)
            what = f"source {row}, against the {name} backend: the log-probability"
            model.expect_close(model.alone(source, batch.target), expected, what)


def one_source_token_is_enough(model: Subject, batch: Batch) -> None:
    """T_x = 1 gives log-probabilities, of the same rank and vocabulary as a longer source."""
    if len(batch.target) <= STEPS:
        token = batch.sources[0][:1]
        one, two = model.alone(token, batch.target), model.alone(token * 2, batch.target)
        message = f"one token gives the shape {list(one.shape)}, and two {list(two.shape)}"
        require(one.shape[1:] == two.shape[1:], message)
        require(not np.isnan(one).any(), "one token gives NaN")


def empty_source_is_refused(model: Subject, batch: Batch) -> None:
    """T_x = 0 is refused by raising, alone or beside another source."""
    for sources in ([()], [batch.sources[0], ()]):
        try:
            model.full_pass(sources, [batch.target] * len(sources), "right")
        except Raised:
            held()
        else:
            raise Violation("a source of no tokens was accepted without an error")


def source_and_target_lengths_are_independent(model: Subject, batch: Batch) -> None:
    """T_y steps give T_y distributions, whether the source is shorter or longer."""
    longest = max(batch.sources, key=len)[:_LONGEST]
    for source, target in ((longest[:1], batch.target[:STEPS]), (longest, batch.target[:1])):
        steps = len(model.alone(source, target))
        require(steps == len(target), f"T_x = {len(source)}, T_y = {len(target)}: {steps} steps")


def output_probabilities_sum_to_one(model: Subject, batch: Batch) -> None:
    """The probabilities of all outputs up to a cap sum to 1, where the vocabulary is up to 64."""
    source, eos = batch.sources[0], model.facts.eos[:1]
    if not _is_short(batch) or not eos:
        return
    size = model.alone(source, batch.target).shape[-1]
    if size > _LARGEST_ENUMERATED:
        return
    cap, total, count = 3 if size <= 8 else 2, 0.0, 0
    others = [token for token in range(size) if token not in eos]
    for length in range(1, cap + 1):
        outputs = list(product(*[others] * (length - 1), range(size) if length == cap else eos))
        found = model.full_pass([source] * len(outputs), outputs, "right")
        model.expect_shape(found, (len(outputs), length, size), "a full pass")
        total += np.exp(np.take_along_axis(found, np.array(outputs)[..., None], 2).sum(1)).sum()
        count += len(outputs)
    what = f"source 0: the total probability of the {count} outputs of up to {cap} tokens"
    model.expect_close(total, 1.0, what, cap)
    if count <= _WIDEST_BEAM:
        (beam,) = model.generated((source,), count, cap, 0.0, eos[0])
        model.expect_close(sum(np.exp(s) for _, s in beam), 1.0, f"{what}, by beam search", cap)


def predicted_token_is_hidden(model: Subject, batch: Batch) -> None:
    """A model that predicts each source token from both sides does not see the token itself."""
    source, choices = max(batch.sources, key=len), model.facts.ordinary_tokens
    if not model.facts.predicts_its_source or len(choices) < 2:
        return
    for place in {0, len(source) // 2, len(source) - 1}:
        other = choices[1] if source[place] == choices[0] else choices[0]
        changed = (*source[:place], other, *source[place + 1 :])
        got, expected = (model.alone(one, batch.target)[place] for one in (changed, source))
        model.expect_close(got, expected, f"with source token {place} changed: its log-probability")


def last_state_context_is_the_last_state(model: Subject, batch: Batch) -> None:
    """A last-state context is h at T_x, then any backward h at 0, of one size at any length."""
    with guard():
        together = model.inside.last_states(batch.sources)
    for row, source in enumerate(batch.sources if together else ()):
        with guard():
            apart = model.inside.last_states([source])
        assert together is not None and apart is not None
        ends = [apart.forward[0, len(source) - 1]]
        ends += [] if apart.backward is None else [apart.backward[0, 0]]
        for how, got in (("alone", apart.context[0]), ("in its batch", together.context[row])):
            model.expect_close(got, np.concatenate(ends), f"source {row}, {how}: the context")


def loss_is_the_negated_score(model: Subject, batch: Batch) -> None:
    """The summed loss of a padded batch is minus the log-probability of its targets."""
    targets, score = [], 0.0
    for row, source in enumerate(batch.sources):
        if model.generates:  # scored by steps, which cannot see the label that they predict
            target = batch.target[: max(1, STEPS - 3 * row)]
            (steps,) = model.along([source], target)
        else:
            steps = model.alone(source, batch.target)
            target = _labels(steps, batch)
        require(steps.ndim == 2, f"source {row} gives logits of the shape {list(steps.shape)}")
        targets.append(target)
        score += steps[range(len(target)), target].sum()
    with guard():
        loss = model.inside.loss(batch.sources, targets)
    model.expect_close(loss, -score, "the loss", sum(map(len, targets)))


def tied_gradient_is_the_sum_over_steps(model: Subject, batch: Batch) -> None:
    """A weight's gradient is the sum of those of its copies, when each step has its own."""
    if not _is_short(batch):
        return
    source, target = batch.sources[0], batch.target
    if not model.generates:
        target = _labels(model.alone(source, target), batch)
    with guard():
        found = model.inside.tied_gradients(source, target)
    # Gradients that cancel to nothing still carry the rounding of those that they came from.
    scale = max((np.abs(apart).sum(0).max() for _, apart in found.values()), default=0.0)
    for name, (tied, apart) in found.items():
        what = f"source 0: the gradient of {name}"
        expect(tied, apart.sum(0), model.allowance * scale, what, signal=scale)
