"""The distribution that sampling draws from, where a cut within rounding may fall either way."""

from dataclasses import dataclass

import numpy as np

from seqlaws.cases import Case
from seqlaws.dtypes import Values
from seqlaws.operations import Arrays, Estimates
from seqlaws_properties.balls import Ball, rounding_for
from seqlaws_properties.softmax.spec import below_top, logit_ball, refuse_wide_rows, softmax


@dataclass(frozen=True)
class Cut:
    """Rows [N,V] ranked from the likeliest, of which between `fewest` and `most` [N,1] stay."""

    scores: Ball
    slack: Values  # how far rounding can move each score against the others
    order: Values
    fewest: Values
    most: Values

    def first(self, count: Values) -> Values:
        """[N,V]: which tokens are among the first `count` of the ranking."""
        chosen = np.empty(self.order.shape, bool)
        np.put_along_axis(chosen, self.order, np.arange(self.order.shape[1]) < count, -1)
        return chosen

    def ranked(self, values: Values) -> Values:
        return np.take_along_axis(values, self.order, -1)


def cut(case: Case, logits: Values, favoured: Values | None = None) -> Cut:
    """Apply temperature, top-k and top-p. Ties within rounding go to the `favoured` tokens."""
    ball, temperature = logit_ball(logits, case), case.get("temperature", 1.0)
    refuse_wide_rows(ball)
    # The quotient need only fit the accumulator, though it may be rounded to the dtype.
    scores = ball.wide()
    if temperature != 1:
        scores = scores / temperature
        scores.radius += ball.rounding.store * np.abs(np.nan_to_num(scores.value, neginf=0.0))
    distance, error, _ = below_top(scores)
    slack = error + ball.rounding.store * (1 + np.nan_to_num(distance, posinf=0.0))
    lean = 0.0 if favoured is None else np.where(favoured, slack, -slack)
    # Far from zero the spec's own quotients merge logits that differ, so those break the tie.
    order = np.lexsort((-logits, distance - lean), axis=-1)
    distance, ranked_slack = (np.take_along_axis(part, order, -1) for part in (distance, slack))

    fewest = most = np.isfinite(distance).sum(-1, keepdims=True)
    if top_k := case.get("top_k"):
        ranked_logits = np.take_along_axis(logits, order, -1)
        kept = _top_k(case, ranked_logits, distance, ranked_slack, min(top_k, logits.shape[1]))
        fewest, most = np.minimum(fewest, kept[0]), np.minimum(most, kept[1])
    if top_p := case.get("top_p"):
        margin = ball.rounding.store + ball.rounding.of_sum(logits.shape[1])
        light, heavy = (
            np.exp(-distance - ranked_slack),
            np.exp(np.minimum(ranked_slack - distance, 99)),
        )
        fewest = _reaching(heavy, light, fewest, top_p - margin)
        most = _reaching(light, heavy, most, top_p + margin)
    return Cut(scores, slack, order, fewest, most)


def _top_k(
    case: Case, logits: Values, distance: Values, slack: Values, k: int
) -> tuple[Values | int, Values | int]:
    if case.conventions["top_k_ties"] == "exactly_k":
        return k, k
    kth = logits[:, :k].argmin(-1, keepdims=True)
    tied = logits == np.take_along_axis(logits, kth, -1)
    fewest = np.maximum(k, _through_last(tied))
    near = distance - slack <= np.take_along_axis(distance + slack, kth, -1)
    return fewest, np.maximum(fewest, near.sum(-1, keepdims=True))


def _through_last(marked: Values) -> Values:
    """[N,1]: how many positions reach the last marked one."""
    counts: Values = (marked * np.arange(1, marked.shape[1] + 1)).max(-1, keepdims=True)
    return counts


def _reaching(ahead: Values, behind: Values, count: Values, mass: float) -> Values:
    """How many of the first `count` tokens have less than `mass` ahead of them; at least one."""
    inside = np.arange(ahead.shape[1]) < count
    before = np.concatenate([np.zeros((len(ahead), 1)), ahead[:, :-1].cumsum(-1)], -1)
    rest = (behind * inside)[:, ::-1].cumsum(-1)[:, ::-1]
    return np.maximum(1, (inside & (before <= mass * (before + rest))).sum(-1, keepdims=True))


def _renormalised(case: Case, made: Cut, kept: Values) -> Ball:
    # Subtracting the top score may be rounded to the dtype as well.
    scores = made.scores.where(kept, -np.inf)
    distance, error, _ = below_top(scores)
    rounding = rounding_for(case)
    return softmax(
        Ball(-np.minimum(distance, np.where(kept, rounding.largest, np.inf)), error, rounding)
    )


def reference(case: Case, got: Arrays | None) -> Estimates:
    shown = got["result"] > 0 if got else None
    made = cut(case, case["logits"], shown)
    count = made.most
    if shown is not None:
        count = np.clip(_through_last(made.ranked(shown)), made.fewest, made.most)
    probs = _renormalised(case, made, made.first(count))
    if (count < made.most).any():  # tokens too faint to show may have stayed, and taken their share
        widest = _renormalised(case, made, made.first(made.most)).value
        faint = ~made.first(count) & (widest < 2 * probs.rounding.smallest)
        probs.radius += probs.value * (widest * faint).sum(-1, keepdims=True)
    return {"result": probs.estimate()}


def may_stay(made: Cut) -> Values:
    """[N,V]: the tokens that some right implementation keeps."""
    last = np.take_along_axis(made.ranked(made.scores.value - made.slack), made.most - 1, -1)
    return np.isfinite(made.scores.value) & (made.scores.value + made.slack >= last)


def probability_bounds(case: Case, logits: Values) -> tuple[Values, Values]:
    """[N,V] each: the least and the most probability that a right sampler gives each token."""
    made = cut(case, logits)
    value, is_dropped = made.scores.value, ~made.first(made.fewest)
    rival = np.where(is_dropped, value + made.slack, -np.inf).max(-1, keepdims=True)
    must_stay, can_stay = value - made.slack > rival, may_stay(made)
    widest = _renormalised(case, made, made.first(made.most))
    least = np.maximum(widest.value - widest.radius, 0) * must_stay
    narrowest = _renormalised(case, made, ~is_dropped)
    upper = narrowest.value + narrowest.radius
    # A token that only might stay is no likelier than the last that must.
    last = np.take_along_axis(made.ranked(upper), made.fewest - 1, -1)
    stand_in = last * np.exp(np.minimum(2 * made.slack, 50))
    return least, np.minimum(np.where(is_dropped, stand_in, upper), 1.0) * can_stay
