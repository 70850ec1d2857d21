"""Measured quantities in words."""

from seqlaws.timings import Ratio


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= size:
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def amount(size: int) -> str:
    return f"{size / 2**20:.1f} MiB" if size >= 2**20 else f"{size / 2**10:.0f} KiB"


def times(ratio: Ratio) -> str:
    """As in "1.52x (1.48 to 1.57)"."""
    digits = 3 if 0.5 < ratio.value < 2 and ratio.high - ratio.low < 0.05 else 2
    digits = 0 if ratio.value >= 100 else 4 if ratio.value < 0.02 else digits
    return f"{ratio.value:.{digits}f}x ({ratio.low:.{digits}f} to {ratio.high:.{digits}f})"
