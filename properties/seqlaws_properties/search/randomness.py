"""Laws of the draws that `sample_search` makes."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from math import log

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.dtypes import Values
from seqlaws.expectations import Witness, require
from seqlaws.laws import law
from seqlaws_properties.balls import rounding_for
from seqlaws_properties.sampling.spec import probability_bounds
from seqlaws_properties.search.hypotheses import hypotheses, show
from seqlaws_properties.search.scoring import is_forced, walk

FALSE_ALARM_RATE = 1e-9  # for one case of either statistical law
_LARGE_VOCABULARY = 500
_SYMBOLS, _WINDOW = 16, 16  # a window of draws fills 64 bits


@law("sample_search", every=6)
def one_seed_gives_one_result(call: Call, case: Case) -> None:
    """The same seed gives the same tokens."""
    if case.rng().random() < 0.25:
        case = case.changed(seed=0)  # which is easily taken for no seed
    # Two runs of a few draws often agree by chance, so a short case is repeated more often.
    is_short = len(case["sources"]) * case["max_length"] < 12
    runs = [call(case), *(call.afresh(case) for _ in range(12 if is_short else 1))]
    results = {tuple(row[0].tokens for row in hypotheses(run)) for run in runs}
    message = f"calls with seed={case['seed']} drew different tokens"
    require(len(results) == 1, message, Witness("repeatable", (case,)))


@law("sample_search")
def frequencies_fit_the_distribution(call: Call, case: Case) -> None:
    """After each prefix, tokens come as often as `sampling_probs` says they should."""
    vocabulary, batch, rng = case["table"].shape[1], len(case["sources"]), case.rng()
    # A few draws on many cases find gross faults, and many draws on a few find a slight bias.
    # Large vocabularies are rare among the cases, and are where a running sum goes wrong.
    luck = rng.random() / (4 if vocabulary > _LARGE_VOCABULARY else 1)
    has_ties = len(np.unique(case["table"][0])) < vocabulary
    if luck > (0.8 if has_ties and case.get("top_k") else 0.25):
        return
    affordable = int(1e6 / call.library.element_cost / vocabulary)
    draws = max(48, min(affordable, 8192 if luck < 0.008 else 1024 if luck < 0.05 else 96))
    cap = 1 if vocabulary > 16 or draws < 1024 else min(case["max_length"], 3)
    cap += case.conventions["eos_at_cap"] != "optional"
    # Mostly one large batch; sometimes the case's own small one, under many seeds.
    many_seeds = batch <= 4 and rng.random() < 0.2 and not call.library.compiles_each_shape
    rows, calls = (batch, min(draws, 256) // batch) if many_seeds else (draws, 1)
    if call.library.compiles_each_shape:
        rows = 1 << rows.bit_length() - 1
    source = int(case["sources"][0])
    repeated = case.changed(sources=np.full(rows, source), max_length=cap)
    runs = [call.afresh(repeated.changed(seed=(case["seed"] + n) % 2**31)) for n in range(calls)]

    following: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for ((tokens, _),) in (row for run in runs for row in hypotheses(run)):
        for step in range(min(len(tokens), cap)):
            following[tokens[:step]].append(tokens[step])
    common = [p for p in following if len(following[p]) >= 40 and not is_forced(repeated, len(p))]
    for prefix in common:
        walked = walk(repeated, [(source, (*prefix, following[prefix][0]))])
        logits = walked.script.logits[walked.rows[-1:]]
        counts = np.bincount(following[prefix], minlength=vocabulary)
        _expect_fit(case, prefix, counts, logits, FALSE_ALARM_RATE / len(common))


def _expect_fit(
    case: Case, prefix: tuple[int, ...], counts: Values, logits: Values, rate: float
) -> None:
    """Test each token, each run of ids from 0, and each run of ranks, by Chernoff's bound."""
    least, most = (bound[0] for bound in probability_bounds(case, logits))
    by_rank, draws = np.argsort(-logits[0], kind="stable"), int(counts.sum())
    margin = rounding_for(case).of_sum(len(counts))  # of the running sum that a draw is found in
    limit = log(6 * len(counts) / rate) / draws
    groupings: dict[str, Callable[[Values], Values]] = {
        "token {}": lambda values: values,
        "tokens 0..{}": np.cumsum,
        "the likeliest tokens, ranks 0..{},": lambda values: values[by_rank].cumsum(),
    }
    for label, group in groupings.items():
        seen = group(counts) / draws
        # What the other tokens must and can take bounds a group's share from the other side.
        low = np.maximum(group(least), 1 - (most.sum() - group(most))) - margin
        high = np.minimum(group(most), 1 - (least.sum() - group(least))) + margin
        nearest = np.clip(np.clip(seen, low, high), 1e-300, 1 - 1e-16)
        surprise = _divergence(seen, nearest) + _divergence(1 - seen, 1 - nearest)
        worst = int(surprise.argmax())
        require(
            surprise[worst] <= limit,
            f"after {show(prefix)}, {label.format(worst)} came in {seen[worst]:.1%} of {draws} "
            f"draws, not {nearest[worst]:.1%}",
        )


def _divergence(share: Values, probability: Values) -> Values:
    return np.where(share > 0, share * np.log(np.maximum(share, 1e-300) / probability), 0.0)


@law("sample_search")
def draws_are_independent(call: Call, case: Case) -> None:
    """No run of random draws comes again in another row, at another step or under another seed."""
    batch, cap, seed, rng = len(case["sources"]), case["max_length"], case["seed"], case.rng()
    if rng.random() > (0.25 if max(batch, cap) > 64 else 0.02):
        return
    steps = max(cap, _WINDOW + 4) if batch <= 64 else _WINDOW + 4
    if call.library.compiles_each_shape or batch * steps > 45_000:
        batch = min(batch, 2)
    # Sixteen equally likely tokens, which every filter keeps, and an EOS that never comes.
    uniform = case.changed(
        table=np.append(np.zeros(_SYMBOLS), -60.0)[None],
        eos_shift=np.zeros((1, 1)),
        sources=np.zeros(batch, int),
        bos=0,
        eos=_SYMBOLS,
        max_length=steps + 1,
        temperature=case.get("temperature") and 0.5,
        top_k=case.get("top_k") and _SYMBOLS,
        top_p=case.get("top_p") and 0.999,
    )
    related = [seed ^ 1, seed ^ 2, 0, 1, *(seed ^ 1 << bit for bit in (8, 16, 24, 30))]
    seeds = list(dict.fromkeys([seed, *related[: 1 if batch * steps > 500 else None]]))
    runs = [call.afresh(replace(uniform.changed(seed=one), layouts={})) for one in seeds]
    streams = [row[0].tokens[:steps] for run in runs for row in hypotheses(run)]
    if any(len(tokens) < steps or max(tokens) >= _SYMBOLS for tokens in streams):
        return  # other laws say what is wrong with such a result
    draws = np.array(streams, np.uint64)
    # Noise may also be shared mirrored (1 - u), or shifted by a constant.
    for variants in ([draws, _SYMBOLS - 1 - draws], [np.diff(draws) % _SYMBOLS]):
        windows = np.stack([_windows(variant) for variant in variants])
        order = windows.argsort(None)
        repeats = np.flatnonzero(np.diff(windows.ravel()[order]) == 0)
        places = [
            f"seed {seeds[stream // batch]}, row {stream % batch}, from step {step}"
            for index in (order[repeats[0] : repeats[0] + 2] if len(repeats) else ())
            for _, stream, step in [np.unravel_index(index, windows.shape)]
        ]
        require(not places, f"the same {_WINDOW} draws came twice: " + " and ".join(places))


def _windows(draws: Values) -> Values:
    """Each run of consecutive draws as one number."""
    digits = np.uint64(_SYMBOLS) ** np.arange(_WINDOW, dtype=np.uint64)
    packed: Values = sliding_window_view(draws, _WINDOW, axis=1) @ digits
    return packed
