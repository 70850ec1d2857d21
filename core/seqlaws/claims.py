"""Claims about sequence models, as they were measured. The JSON format is these structures."""

from msgspec import Struct

from seqlaws.timings import Ratio

CLAIMS_FORMAT = 1


class Finding(Struct, frozen=True):
    """One part of a claim. It holds if the whole 95% interval of its margin is above 0."""

    statement: str
    margin: Ratio
    unit: str

    @property
    def holds(self) -> bool:
        return self.margin.low > 0


class Curves(Struct, frozen=True):
    title: str
    x_label: str
    y_label: str
    x: list[int]
    lines: dict[str, list[Ratio]]

    def __post_init__(self) -> None:
        if any(len(line) != len(self.x) for line in self.lines.values()):
            raise ValueError("a line must have a point for each x")


class Grid(Struct, frozen=True):
    title: str
    rows: list[str]
    columns: list[str]
    cells: list[list[float]]  # from 0 to 1

    def __post_init__(self) -> None:
        if not self.rows or list(map(len, self.cells)) != [len(self.columns)] * len(self.rows):
            raise ValueError("a grid must have a cell for each row and column")


class Claim(Struct, frozen=True):
    statement: str
    method: str
    findings: list[Finding]
    figures: dict[str, Ratio]
    curves: list[Curves] = []
    grids: list[Grid] = []

    @property
    def verdict(self) -> str:
        held = [finding.holds for finding in self.findings]
        return "holds" if all(held) else "holds in part" if any(held) else "does not hold"


class Claims(Struct, frozen=True):
    format: int
    seeds: int
    is_quick: bool
    versions: dict[str, str]
    claims: list[Claim]

    @property
    def exit_code(self) -> int:
        """A claim that does not hold is a result, and no failure."""
        return 0 if self.claims else 2
