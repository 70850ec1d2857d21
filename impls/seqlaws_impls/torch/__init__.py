"""Every operation in PyTorch: differentiable, on any device, half computed in float32."""

from .attentions import additive_attention, attention, multi_head_attention
from .beam import beam_search
from .decoding import greedy_search, sample_search, unroll
from .layers import embed, layer_norm, linear, pool
from .losses import cross_entropy, sequence_log_prob
from .recurrent import gru, lstm, rnn
from .sampling import sampling_probs
from .softmaxes import log_softmax, softmax

array_library = "torch"
dtypes = ("float16", "bfloat16", "float32", "float64")
conventions = {"nan_in_padding": "harmless", "nan_in_input": "propagates"}

__all__ = [
    "additive_attention",
    "array_library",
    "attention",
    "beam_search",
    "conventions",
    "cross_entropy",
    "dtypes",
    "embed",
    "greedy_search",
    "gru",
    "layer_norm",
    "linear",
    "log_softmax",
    "lstm",
    "multi_head_attention",
    "pool",
    "rnn",
    "sample_search",
    "sampling_probs",
    "sequence_log_prob",
    "softmax",
    "unroll",
]
