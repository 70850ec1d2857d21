"""Ten kinds of work, from microseconds to milliseconds, each done UNITS times over."""

import hashlib
import json
import re
from collections.abc import Callable
from random import Random

import numpy as np

from workshop.units import UNITS

_RNG = Random(0)
_WORDS = ["".join(_RNG.choices("abcdefgh", k=6)) for _ in range(400)]
_TEXT, _MATRIX = " ".join(_WORDS), np.random.default_rng(0).random((64, 64))
_BYTES, _ROWS = _TEXT.encode() * 8, np.random.default_rng(1).random((16, 2000))


def _fibonacci(n: int) -> int:
    return n if n < 2 else _fibonacci(n - 1) + _fibonacci(n - 2)


KINDS: dict[str, Callable[[], object]] = {
    "arithmetic": lambda: sum(n * n for n in range(20)),
    "calls": lambda: _fibonacci(10),
    "dicts": lambda: {word: len(word) for word in _WORDS},
    "sorting": lambda: sorted(_WORDS),
    "regex": lambda: re.findall(r"a\w+h", _TEXT),
    "json": lambda: json.loads(json.dumps(_WORDS)),
    "hashing": lambda: hashlib.sha256(_BYTES).digest(),
    "small_arrays": lambda: (_MATRIX[0] + 1).sum(),
    "products": lambda: _MATRIX @ _MATRIX,
    "softmax": lambda: np.exp(_ROWS - _ROWS.max(-1, keepdims=True)).sum(-1),
}


def work(kind: str) -> None:
    unit = KINDS[kind]
    for _ in range(UNITS):
        unit()
