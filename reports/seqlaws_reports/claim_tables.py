"""Measured claims in words, for the terminal and the page."""

from rich.console import Console
from rich.text import Text

from seqlaws.claims import Claim, Claims
from seqlaws.errors import printable
from seqlaws.timings import Ratio


def estimate(found: Ratio, unit: str = "") -> str:
    value, low, high = (
        f"{number:,.{2 if abs(found.value) < 10 else 1}f}"
        for number in (found.value, found.low, found.high)
    )
    return f"{value} {unit}".strip() + (f" ({low} to {high})" if low != high else "")


def setting(measured: Claims) -> str:
    return (
        f"Means over {measured.seeds} seeds{', trained briefly' * measured.is_quick}, with 95% "
        "intervals. A part holds if the whole interval of its margin is above 0."
    )


def rows(claim: Claim) -> list[tuple[str, str, str]]:
    """What was measured, its figure, and for a part of the claim whether it holds."""
    parts = [
        (
            one.statement,
            f"margin {estimate(one.margin, one.unit)}",
            "holds" if one.holds else "does not hold",
        )
        for one in claim.findings
    ]
    return parts + [(name, estimate(figure), "") for name, figure in claim.figures.items()]


def print_claims(measured: Claims, console: Console) -> None:
    for claim in measured.claims:
        console.print(
            Text(printable(f"{claim.verdict.upper()}: {claim.statement}"), "bold"), soft_wrap=True
        )
        lines = [f"  {verdict:<15}{what}: {figure}" for what, figure, verdict in rows(claim)]
        console.print(Text(printable("\n".join(lines)) + "\n"), soft_wrap=True)
    console.print(setting(measured), soft_wrap=True)
