"""Source texts that several tests use."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"

RIGHT_SOFTMAX = """
import numpy as np

def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)
"""
NAIVE_SOFTMAX = RIGHT_SOFTMAX.replace(" - x.max(-1, keepdims=True)", "")


def blocks(page, language):
    """The code blocks of a Markdown page."""
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
