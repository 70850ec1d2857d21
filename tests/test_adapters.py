"""Verdicts on real libraries. Each failure is confirmed here by calling the library directly."""

import torch
from torch.nn import functional

import seqlaws


def broken_laws(target, **options):
    report = seqlaws.check(target, seed=0, store=None, **options)
    assert not report.undecided
    return {(result.op, result.law) for result in report.failures}


def test_scipy_passes():
    assert broken_laws("scipy", profile="quick") == set()


def test_torch_accepts_attention_without_keys():
    law = "source_length_must_be_at_least_one"
    found = broken_laws("torch-native", profile="quick", dtypes=["float32"])
    assert {("attention", law), ("multi_head_attention", law)} <= found

    query, nothing = torch.ones(1, 1, 1), torch.ones(1, 0, 1)
    assert functional.scaled_dot_product_attention(query, nothing, nothing).tolist() == [[[0]]]
    layer = torch.nn.MultiheadAttention(1, 1, batch_first=True)
    assert layer(query, nothing, nothing, need_weights=False)[0].shape == (1, 1, 1)


def test_torch_overflows_a_float16_sum_that_is_only_to_be_divided():
    found = broken_laws("torch-native", ops=["cross_entropy"], dtypes=["float16"])
    assert ("cross_entropy", "agrees_with_spec") in found

    logits, targets = torch.tensor([[0.0, -40.0]]).repeat(2048, 1), torch.ones(2048, dtype=int)
    assert functional.cross_entropy(logits, targets) == 40
    assert functional.cross_entropy(logits.half(), targets) == torch.inf

    logits, targets = torch.zeros(1, 8192), torch.zeros(1, dtype=int)
    assert functional.cross_entropy(logits, targets, label_smoothing=0.1) < 10
    assert functional.cross_entropy(logits.half(), targets, label_smoothing=0.1) == torch.inf
