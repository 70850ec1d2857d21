"""Calling a target's function on a case, and reading what it returns."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np

from seqlaws.cases import Case
from seqlaws.decoders import SCRIPT, ScriptedDecoder
from seqlaws.dtypes import Shape, Values, is_float
from seqlaws.errors import one_line
from seqlaws.expectations import Output, Violation, Witness, expect
from seqlaws.libraries.base import Library, Pullback
from seqlaws.operations import Estimates, Operation
from seqlaws.protocol import Array
from seqlaws.results import Symptom
from seqlaws.targets import Target

T = TypeVar("T")

# Makes the context for each entry into a target's code. A worker times the target with it.
Watch: TypeAlias = Callable[[], AbstractContextManager[object]]


class Unsupported(Exception):
    """The target raised NotImplementedError: the case is skipped."""


class Raised(Violation):
    """The target raised any other exception."""


class Killed(Exception):
    """This call hung or ended its process when it was last made. No law may catch this."""

    witness: Witness | None = None


@dataclass(eq=False)
class Run:
    """One finished call."""

    operation: Operation
    library: Library
    case: Case
    inputs: Mapping[str, Array]  # the arrays as the target got them
    decoder: ScriptedDecoder | None
    returned: Any
    pullback: Pullback | None
    twin: "Run | None" = None  # an earlier run with the same arguments and the same results
    _shared: dict[object, Any] = field(default_factory=dict)

    def share(self, work: Callable[["Run"], T]) -> T:
        """`work(self)`, done once for all the laws that ask."""
        if work not in self._shared:
            self._shared[work] = work(self)
        return self._shared[work]  # type: ignore[no-any-return]

    @cached_property
    def parts(self) -> dict[str, Any]:
        """What was returned, by the name of each result."""
        names = list(self.operation.shapes(self.case))
        if len(names) == 1:
            return {names[0]: self.returned}
        if not isinstance(self.returned, tuple | list) or len(self.returned) != len(names):
            raise self.malformed(f"expected ({', '.join(names)}), got {_brief(self.returned)}")
        return dict(zip(names, self.returned, strict=True))

    @cached_property
    def got(self) -> dict[str, Values]:
        """Each result in float64. Breaks the law at hand unless it has the right shape."""
        shapes = self.operation.shapes(self.case)
        return {name: self.read(part, name, shapes[name]) for name, part in self.parts.items()}

    def read(self, array: Any, name: str, shape: Shape) -> Values:
        try:
            values = self.library.read(array)
        except (TypeError, ValueError, RuntimeError):
            values = np.array(None)
        if values.dtype.kind not in "fiuV":
            raise self.malformed(f"{name} is not a regular array of numbers: {_brief(array)}")
        if values.shape != shape:
            raise self.malformed(f"{name} has shape {list(values.shape)}, not {list(shape)}")
        return values.astype(np.float64)

    def malformed(self, message: str, after: Sequence[Case] = ()) -> Violation:
        shapes = [list(shape) for shape in self.operation.shapes(self.case).values()]
        witness = Witness("form", (*after, self.case), {"shapes": shapes}) if shapes else None
        return Violation(message, witness=witness)

    @cached_property
    def reference(self) -> Estimates:
        return self.twin.reference if self.twin else self.operation.reference(self.case, self.got)

    def __getitem__(self, name: str) -> Output:
        follows = self.operation.follows_output
        return Output(name, self.got[name], lambda: self.reference[name], follows)

    @property
    def outputs(self) -> list[Output]:
        return [self[name] for name in self.got]

    @property
    def result(self) -> Output:
        return self.outputs[0]

    def judge(self, after: Sequence[Case] = (), check: Symptom = "value") -> None:
        """Expect this run to agree with the spec. `after` lists earlier calls that matter."""
        if self.operation.judge:
            return self.operation.judge(self)
        for position, (name, got) in enumerate(self.got.items()):
            details = {"position": position if len(self.got) > 1 else None}
            expect(got, *self.reference[name], name, Witness(check, (*after, self.case), details))


class Call:
    """The function under test, as laws see it. Laws that ask for the same case share one run."""

    def __init__(
        self,
        target: Target,
        operation: Operation,
        watch: Watch = nullcontext,
    ) -> None:
        self.target, self.operation, self.library = target, operation, target.library
        self.function = target.functions[operation.name]
        self.tried: list[Case] = []
        self.runs: list[Run] = []
        self.watch = watch
        self._kept: dict[object, Any] = {}
        self._first_runs: dict[int, Run] = {}

    def takes(self, *options: str) -> bool:
        return all(option in self.function.options for option in options)

    def forget(self) -> None:
        """Drop all that was kept about the last case."""
        self.tried, self.runs, self._kept, self._first_runs = [], [], {}, {}

    def share(self, work: Callable[["Call", Case], T], case: Case) -> T:
        """`work(self, case)`, done once for all the laws that ask."""
        if (work, case) not in self._kept:
            self._kept[work, case] = work(self, case)
        return self._kept[work, case]  # type: ignore[no-any-return]

    def __call__(self, case: Case) -> Run:
        run = self.share(Call.afresh, case)
        if run not in self.runs:  # it was made for an earlier law
            self.tried.append(case)
            self.runs.append(run)
        return run

    def afresh(
        self,
        case: Case,
        reusing: Run | None = None,
        tracked: Sequence[str] | None = None,
    ) -> Run:
        """Call the function again, on new arrays or on those of an earlier run.

        With autodiff on, the `tracked` inputs are differentiated; by default, all the floats.
        """
        self.tried.append(case)
        scripted = self.operation.signature.is_scripted
        decoder = ScriptedDecoder(case, self.library) if scripted else None
        with self.library.mode(case.dtype, case.autodiff):
            arrays = {
                name: value
                for name, value in case.args.items()
                if isinstance(value, np.ndarray) and not (scripted and name in SCRIPT)
            }
            inputs = (
                reusing.inputs
                if reusing
                else self.library.make_all(arrays, case.dtype, case.layouts)
            )
            live = {**case.args, **inputs, "decoder": decoder}
            pullback = None
            with self.guard(Witness("raises", (case,))):
                if case.autodiff == "on":
                    names = tracked or [name for name in inputs if is_float(case[name])]
                    returned, pullback = self.library.track(
                        lambda leaves: self._apply(case, {**live, **leaves}),
                        {name: inputs[name] for name in names},
                    )
                else:
                    returned = self._apply(case, live)
        run = Run(self.operation, self.library, case, inputs, decoder, returned, pullback)
        self.runs.append(run)
        if self.operation.judge is None:
            got = run.got  # read at once: a later call might rewrite it
            first = self._first_runs.setdefault(id(case.args), run)
            if first is not run and all(np.array_equal(got[n], first.got[n]) for n in got):
                run.twin = first
        return run

    def _apply(self, case: Case, live: dict[str, Any]) -> Any:
        signature, weights_type = self.operation.signature, self.operation.weights_type
        live |= {name: live[same] for name, same in case.aliases.items()}
        if weights_type:
            live["weights"] = weights_type(*(live[name] for name in weights_type._fields))
        keywords = {n: live[n] for n in (*signature.required, *signature.options) if n in live}
        positional = [live[name] for name in signature.positional]
        return self.function.call(*positional, **{**self.function.always_passed, **keywords})

    @contextmanager
    def guard(self, witness: Witness) -> Iterator[None]:
        """The context for running a target's code: whatever it raises becomes a verdict."""
        try:
            with self.watch():
                yield
        except NotImplementedError as error:
            raise Unsupported(one_line(str(error))) from error
        except Killed as killed:
            killed.witness = witness
            raise
        except (Exception, SystemExit) as error:
            raise Raised(describe_error(error), witness=witness) from error


def describe_error(error: BaseException) -> str:
    here = str(Path(__file__).parent)
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(here)
    ]
    own = [frame for frame in frames if "site-packages" not in frame.filename] or frames
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"raised {type(error).__name__}: {one_line(str(error), 200)}{where}"


def _brief(value: object) -> str:
    text = one_line(repr(value))
    return text if len(text) <= 80 else f"{text[:77]}..."
