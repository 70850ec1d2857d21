"""The spec of `unroll`, which follows the target through ties of its argmax."""

import numpy as np

from seqlaws.cases import Case
from seqlaws.decoders import advance, scripted_logits
from seqlaws.dtypes import Values
from seqlaws.operations import Arrays, Estimates
from seqlaws_properties.balls import exact, rounding_for
from seqlaws_properties.search.scoring import check_script

_MOST_PATHS = 4096


def reference(case: Case, got: Arrays | None) -> Estimates:
    check_script(case, None)
    (batch, time), rounding = case["targets"].shape, rounding_for(case)
    teacher = case.get("teacher", np.ones((batch, time), bool))
    expected = np.empty((batch, time, case["table"].shape[1]))
    unjudged = np.zeros((batch, time, 1), bool)
    # One entry for each path that a row may have taken and that fits its outputs so far.
    rows, hashes = np.arange(batch), advance(case["sources"], case["bos"])
    for step in range(time):
        logits = scripted_logits(case, hashes, case["sources"][rows], step)
        if len(rows) > batch:
            fitting = _fitting(rows, logits, got["logits"][rows, step] if got else logits)
            rows, hashes, logits = rows[fitting], hashes[fitting], logits[fitting]
        expected[rows, step] = logits
        top = logits.max(-1, keepdims=True)
        # The argmax may be taken after a softmax, which merges logits within rounding of the top.
        tokens = logits >= top - rounding.store * (2 + np.log(logits.shape[1]))
        forced = teacher[rows, step]
        tokens[forced] = np.arange(logits.shape[1]) == case["targets"][rows[forced], step, None]
        if tokens.sum() > max(_MOST_PATHS, 8 * batch) * 64 / max(64, logits.shape[1]):
            crowded = np.bincount(rows, tokens.sum(-1), batch) > 1
            unjudged[crowded, step + 1 :] = True
            tokens[crowded[rows]] = False
            firsts = np.unique(rows, return_index=True)[1]
            tokens[firsts[crowded], 0] = True
        paths, fed = np.nonzero(tokens)
        rows, hashes = rows[paths], advance(hashes[paths], fed)
    result = exact(expected, rounding)
    result.radius = np.where(
        unjudged, np.inf, rounding.store * np.abs(np.nan_to_num(expected, neginf=0))
    )
    return {"logits": result.estimate()}


def _fitting(rows: Values, logits: Values, got: Values) -> Values:
    """The paths whose logits are nearest to what the target returned for their row."""
    misfit = np.where(logits == got, 0.0, np.nan_to_num(np.abs(logits - got), nan=np.inf)).max(-1)
    least = np.full(rows.max() + 1, np.inf)
    np.minimum.at(least, rows, misfit)
    fitting: Values = misfit <= least[rows]
    return fitting
