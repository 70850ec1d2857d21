"""Laws of the simple layers."""

import numpy as np

from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.expectations import expect
from seqlaws.laws import law
from seqlaws_properties.balls import rounding_for


@law("layer_norm", every=3, dtypes=("float32", "float64"))
def offset_does_not_spoil_the_variance(call: Call, case: Case) -> None:
    """A row far from zero is still scaled to unit variance.

    In a wide row the mean's own rounding is allowed so much that it hides a variance taken as
    E[x^2] - E[x]^2. But it shifts the whole row alike, so it can be measured and set aside.
    """
    width, eps = case["x"].shape[-1], case.get("eps", 1e-5)
    if width < 4:
        return
    noise = case.rng().standard_normal(case["x"].shape)
    offset = case.format.roundoff**-0.5  # at which the squares lose the whole variance
    x = case.format.snap(offset + noise / noise.std(-1, keepdims=True))
    got = call(case.changed(x=x, gain=np.ones(width), bias=np.zeros(width))).result.got
    variance = (x - offset).var(-1)
    shift_squared = np.nan_to_num(got.mean(-1) ** 2 / got.var(-1), posinf=0.0)
    # A running mean wanders by the root of its steps, since the noise is independent.
    wander = rounding_for(case).store * offset * (4 + width**0.5)
    expected = variance / (variance + eps)
    allowance = expected * (np.minimum(2 * shift_squared, 1) + wander)
    expect(
        got.var(-1), expected, allowance, f"the variance of a row that was offset by {offset:.0f}"
    )
