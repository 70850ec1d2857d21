"""Laws of the losses. Each reaches the result by another route than the spec's."""

from dataclasses import replace

import numpy as np

from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.dtypes import Values
from seqlaws.expectations import expect
from seqlaws.laws import law
from seqlaws_properties.losses import spec
from seqlaws_properties.softmax.spec import softmax


def _probabilities(case: Case) -> Values:
    return softmax(spec.checked_logits(case)).value


def _is_normal(probabilities: Values) -> Values:
    """Which probabilities float64 holds to full precision."""
    return probabilities >= np.finfo(float).tiny


@law("sequence_log_prob", every=3)
def log_score_matches_probability_product(call: Call, case: Case) -> None:
    """The score is the log of the product of the probabilities, even where that underflows."""
    steps = np.take_along_axis(_probabilities(case), case["targets"][..., None], -1)[..., 0]
    steps = np.where(spec.real_tokens(case), steps, 1.0)
    # The product as a fraction and a power of two. A block of 512 fractions cannot underflow.
    fractions, powers = np.frexp(steps)
    product, power = np.ones(len(steps)), powers.sum(-1)
    for start in range(0, steps.shape[1], 512):
        product, carried = np.frexp(product * fractions[:, start : start + 512].prod(-1))
        power += carried
    if (rows := _is_normal(steps).all(-1)).any():
        score = call(case).result[rows]
        expect(score.got, (np.log(product) + power * np.log(2))[rows], score.allowance, "the score")


@law("cross_entropy", every=4)
def loss_is_negated_log_probability(call: Call, case: Case) -> None:
    """Without smoothing, the loss is the negated sum of the sequences' log-probabilities."""
    plain = case.changed(label_smoothing=None) if case.get("label_smoothing") else case
    loss = call(plain).result
    scores = spec.reference(replace(plain, op="sequence_log_prob"), None)["result"].value
    expected = -scores.sum() / spec.divisor(plain)
    expect(loss.got.sum(), expected, loss.allowance.sum(), "the total loss")


@law("cross_entropy", every=4)
def loss_is_one_hot_cross_entropy(call: Call, case: Case) -> None:
    """The loss is -sum(q log p), where q is the one-hot target after any smoothing."""
    wanted = spec.target_distribution(case) * spec.real_tokens(case)[..., None]
    probabilities = np.where(wanted > 0, _probabilities(case), 1.0)
    if _is_normal(probabilities).all():
        losses, loss = -(wanted * np.log(probabilities)).sum(-1), call(case).result
        expected = losses if loss.got.ndim else losses.sum() / spec.divisor(case)
        expect(loss.got, expected, loss.allowance, "the loss")
