"""Source files that several tests write."""

RIGHT_SOFTMAX = """
import numpy as np

def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)
"""
NAIVE_SOFTMAX = RIGHT_SOFTMAX.replace(" - x.max(-1, keepdims=True)", "")
