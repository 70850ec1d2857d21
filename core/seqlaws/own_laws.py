"""Laws that users write."""

import traceback
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path

from seqlaws import laws
from seqlaws.calls import Call, Killed, Unsupported
from seqlaws.cases import Case, InvalidCase
from seqlaws.errors import UsageError, one_line
from seqlaws.expectations import Violation, held, was_checked
from seqlaws.names import DTYPE_NAMES, refuse_unknown
from seqlaws.targets import load


def law(
    *ops: str,
    when: Callable[[Call], bool] = lambda call: True,
    every: int = 1,
    dtypes: tuple[str, ...] = DTYPE_NAMES,
) -> Callable[[laws.Check], laws.Check]:
    """Add a function `(call, case)` as a law of these operations, or of all if none is named.

    It breaks where an `assert`, `expect`, `expect_same` or `require` in it fails. `when` says which
    targets it concerns, and it takes one case in `every`.
    """
    if ops and callable(ops[0]):
        raise UsageError('write @law("softmax"), or @law() for every operation')
    refuse_unknown(ops, dtypes)

    def add(check: laws.Check) -> laws.Check:
        @wraps(check)
        def guarded(call: Call, case: Case) -> None:
            try:
                check(call, case)
            except (Violation, InvalidCase, Unsupported, Killed):
                raise
            except AssertionError as error:
                place, code = _place(error, check)
                raise Violation(one_line(f"{str(error) or code} ({place})")) from error
            except Exception as error:
                what = f"{type(error).__name__}: {error} ({_place(error, check)[0]})"
                raise UsageError(f"the law {check.__name__} itself raised {what}") from error
            if not was_checked():  # plain asserts leave no trace
                held()

        laws.all_laws()  # the bundled ones come first, so that a clash of names is seen here
        laws.law(*ops, when=when, every=every, dtypes=dtypes)(guarded)
        return check

    return add


def _place(error: Exception, check: laws.Check) -> tuple[str, str | None]:
    """The last line of the law's own file that the error passed through, and its text."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = ([f for f in frames if f.filename == check.__code__.co_filename] or frames)[-1]
    return f"{Path(frame.filename).name}, line {frame.lineno}", frame.line


def load_laws(files: Iterable[str]) -> None:
    """Run files or modules, so that their laws are added."""
    for file in files:
        load(file)
