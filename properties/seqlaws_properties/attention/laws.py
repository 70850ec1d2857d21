"""Laws of attention."""

from dataclasses import replace
from typing import Any

import numpy as np

from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.dtypes import Values
from seqlaws.expectations import expect_at_least, expect_same
from seqlaws.laws import law
from seqlaws_properties.attention.masks import model_mask
from seqlaws_properties.attention.spec import score_shape, visible, with_polarity
from seqlaws_properties.padding import real_positions

DOT_PRODUCT = ("attention", "multi_head_attention")


def key_arguments(case: Case) -> tuple[str, ...]:
    """The arguments whose next-to-last axis runs over the keys."""
    return ("k", "v") if case.op == "attention" else ("memory",)


def _with_keys(case: Case, index: Any) -> Case:
    return case.changed(**{name: case[name][..., index, :] for name in key_arguments(case)})


def _seeing(case: Case, seen: Values) -> Case:
    """The case with this visibility stated by a mask alone, or by nothing if all is seen."""
    mask = None if seen.all() else with_polarity(seen, case.conventions["mask_polarity"])
    return case.changed(mask=mask, causal=None)


def _can_state(call: Call, seen: Values) -> bool:
    return bool(call.takes("mask") or seen.all())


@law("attention", "additive_attention", every=3)
def output_is_inside_the_values(call: Call, case: Case) -> None:
    """Each output channel lies between the least and the greatest of the values."""
    result = call(case).result
    if case.op == "attention":
        group = case["q"].shape[1] // case["v"].shape[1]
        seen = visible(case)
        values, rows = case["v"].repeat(group, 1), seen.any(-1)
        readable: Values = seen.any(2)
    else:
        values, readable = case["keys"], real_positions(case, "keys")
        rows = readable.any(-1)
    for sign in (1, -1) if rows.any() else ():
        bound = np.where(readable[..., None], sign * values, np.inf).min(-2)
        bound = np.broadcast_to(bound[:, :, None] if bound.ndim == 3 else bound, result.got.shape)
        expect_at_least(sign * result.got[rows], bound[rows], result.allowance[rows], "an output")


@law(*DOT_PRODUCT, when=lambda call: call.takes("mask"), every=8)
def masking_equals_deleting(call: Call, case: Case) -> None:
    """Hiding keys from every query equals leaving them out."""
    rng, keys = case.rng(), score_shape(case)[3]
    kept = (rng.random(keys) < 0.6) | (np.arange(keys) == rng.integers(keys))
    seen = visible(case)[..., kept]
    if kept.all() or (case.conventions["empty_attention_row"] == "uniform" and not seen.all()):
        return
    masked = call(_seeing(case, visible(case) & kept))
    deleted = call(_seeing(_with_keys(case, kept), seen))
    expect_same(masked.result, deleted.result, "with the hidden keys left out")


@law(*DOT_PRODUCT, every=8)
def key_order_is_irrelevant(call: Call, case: Case) -> None:
    """Permuting the keys together with their values and their mask changes nothing."""
    order = case.rng().permutation(score_shape(case)[3])
    seen = visible(case)[..., order]
    if len(order) > 1 and _can_state(call, seen):
        permuted = call(_seeing(_with_keys(case, order), seen))
        expect_same(call(case).result, permuted.result, "with the keys permuted")


@law(*DOT_PRODUCT, when=lambda call: call.takes("causal"), every=8)
def causal_ignores_later_keys(call: Call, case: Case) -> None:
    """Under `causal`, a query does not depend on the keys and values after it."""
    case, rng = case if case.get("causal") else case.changed(causal=True), case.rng()
    seen = visible(case)
    earlier = np.arange(seen.shape[3]) < rng.integers(1, max(2, min(seen.shape[2:])))
    unaffected = np.all(seen.any(-1), (0, 1)) & ~seen[..., ~earlier].any((0, 1, 3))
    if earlier.all() or not unaffected.any():
        return
    altered = {
        name: np.where(earlier[:, None], case[name], case.format.snap(0.5 - case[name] / 2))
        for name in key_arguments(case)
    }
    first, second = (
        call(one).result[..., unaffected, :] for one in (case, case.changed(**altered))
    )
    expect_same(first, second, "after later keys changed")


@law(*DOT_PRODUCT, every=8)
def one_query_equals_full_pass(call: Call, case: Case) -> None:
    """A query on its own, as in cached decoding, gets its row of the full result."""
    seen, name = visible(case), "q" if case.op == "attention" else "x"
    row = [int(case.rng().integers(seen.shape[2]))]
    reached = np.flatnonzero(seen[:, :, row].any((0, 1, 2)))
    whole = not len(reached) or case.conventions["empty_attention_row"] == "uniform"
    cached = slice(None if whole else reached[-1] + 1)
    if seen.shape[2] > 1 and _can_state(call, seen := seen[:, :, row, cached]):
        alone = _with_keys(case, cached).changed(**{name: case[name][..., row, :]})
        expect_same(call(case).result[..., row, :], call(_seeing(alone, seen)).result, "alone")


@law("attention", every=8)
def heads_are_independent(call: Call, case: Case) -> None:
    """A head gives the same result on its own as among the others."""
    heads, key_heads = case["q"].shape[1], case["k"].shape[1]
    head = int(case.rng().integers(heads))
    shared, seen = [head * key_heads // heads], visible(case)[:, [head]]
    if heads > 1 and _can_state(call, seen):
        alone = case.changed(q=case["q"][:, [head]], k=case["k"][:, shared], v=case["v"][:, shared])
        expect_same(call(case).result[:, [head]], call(_seeing(alone, seen)).result, "of one head")


@law(*DOT_PRODUCT, when=lambda call: call.takes("mask") or call.takes("causal"), every=4)
def model_masks_are_no_exception(call: Call, case: Case) -> None:
    """Self-attention is right under padding, causal, windowed and packed masks, as models use."""
    rng, names = case.rng(), ("q", "k", "v") if case.op == "attention" else ("x", "memory")
    if any(case[name][:2, ..., 0, :].size > 64 for name in names):
        return
    length = max(case[name].shape[-2] for name in names)
    if length > 65 and not call.library.compiles_each_shape:
        length = int(rng.choice([32, 64, 65, 65, 129]))
    elif call.library.compiles_each_shape and {case[name].shape[-2] for name in names} != {2}:
        return
    # Ordinary values, since the case's own may hide huge ones behind its own mask.
    arrays = {
        name: case.format.snap(rng.normal(0.3, 0.5, (*one.shape[:-2], length, one.shape[-1])))
        for name in names
        for one in [case[name][:2]]
    }
    square = replace(case, layouts={}).changed(**arrays)
    if call.takes("causal") and length >= 16:
        call(square.changed(mask=None, causal=True)).judge()
    for _ in range(0 if not call.takes("mask") else 1 if length < 16 else 4):
        attends = model_mask(rng, len(arrays[names[0]]), length)
        mask = with_polarity(attends, case.conventions["mask_polarity"])
        causal = True if call.takes("causal") and rng.random() < 0.5 else None
        call(square.changed(mask=mask, causal=causal)).judge()
