"""Running the laws of models, and making a failure small."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, product
from time import monotonic
from typing import Any

from msgspec.structs import replace

from seqlaws.calls import Unsupported
from seqlaws.expectations import Violation, gathering
from seqlaws.heat_maps import heat_map
from seqlaws.model_protocol import Scorer
from seqlaws.names import MODEL
from seqlaws.results import Failure, Result, Status
from seqlaws.trials import Outcome, outcome_of, quietly
from seqlaws_properties.models.cases import Batch, batches
from seqlaws_properties.models.choosing import LAWS, OCCASIONAL, applies
from seqlaws_properties.models.laws import ModelLaw, every_weight_is_loaded
from seqlaws_properties.models.subject import SAFETY, Subject
from seqlaws_properties.models.wiring import backends_agree

_SHRINK_SECONDS = 5.0  # for each law


@dataclass
class _Findings:
    outcomes: dict[ModelLaw, list[Outcome]] = field(default_factory=lambda: defaultdict(list))
    failures: dict[ModelLaw, Failure] = field(default_factory=dict)

    def try_law(self, law: ModelLaw, subject: Subject, batch: Batch, *label: str) -> None:
        if law not in self.failures and applies(law, subject.model):
            self.outcomes[law].append(outcome := _trial(law, subject, batch))
            if outcome.violation:
                failure = _diagnose(law, subject, batch, outcome.violation)
                self.failures[law] = replace(failure, shown_input=[*label, *failure.shown_input])

    def result(self, law: ModelLaw, name: str, dtype: str, note: str) -> Result:
        return result_of(law, name, dtype, self.outcomes[law], self.failures.get(law), note)


def judge_model(
    model: Scorer,
    name: str,
    prompts: Sequence[str] | None,
    seed: int,
    progress: Callable[[int, int], None],
) -> list[Result]:
    plan, findings = batches(model, prompts, seed), _Findings()
    with quietly():
        subject = Subject(model, plan)
        for done, batch in enumerate(plan):
            progress(done, len(plan))
            for law in LAWS:
                findings.try_law(law, subject, batch)
    note = (
        f"noise: {subject.noise:.2g} in a log-probability; {SAFETY} times that is allowed\n"
        f"up to {max(batch.longest for batch in plan)} source tokens "
        f"and {max(len(batch.target) for batch in plan)} steps were tried"
    )
    return [
        findings.result(law, name, model.facts.dtype, note)
        for law, outcomes in list(findings.outcomes.items())
        if law not in OCCASIONAL or any(outcome.kind != "void" for outcome in outcomes)
    ]


def judge_backend(
    models: Mapping[str, Scorer], laws: Sequence[ModelLaw], name: str, seed: int, count: int
) -> list[Result]:
    """One result for each law, over `count` batches for each of the models on one backend."""
    findings = _Findings()
    with quietly():
        for system, model in models.items():
            plans = (batches(model, None, seed + turn) for turn in range(count))
            plan = list(islice(chain.from_iterable(plans), count))
            subject = Subject(model, plan)
            for batch, law in product(plan, laws):
                # Once the backend is known to be wrong, other laws would only say so again.
                if backends_agree not in findings.failures:
                    findings.try_law(law, subject, batch, f"system: {system}")
    results = [findings.result(law, name, model.facts.dtype, "") for law in laws]
    if backends_agree in findings.failures:
        note = "the other laws were cut short"
        return [r if r.failure else replace(r, status="inconclusive", note=note) for r in results]
    return results


def _trial(law: ModelLaw, subject: Subject, batch: Batch) -> Outcome:
    try:
        with gathering() as evidence:
            law(subject, batch)
    except Unsupported as error:
        return Outcome("skipped", note=str(error))
    except Violation as violation:
        return Outcome("broken", violation=violation)
    return outcome_of(evidence)


def _diagnose(law: ModelLaw, subject: Subject, batch: Batch, violation: Violation) -> Failure:
    """Bisect the length of the target, and then of the sources."""
    if law is every_weight_is_loaded:
        return failure_of(law, violation, [], [])
    deadline, boundary = monotonic() + _SHRINK_SECONDS, []
    for axis, noun in ((1, "steps"), (0, "source tokens")):
        sizes, holds, was_seen_to_hold = [batch.longest, len(batch.target)], 0, False
        while (fails := sizes[axis]) - holds > 1 and monotonic() < deadline:
            middle = (fails + holds) // 2
            smaller = batch.cut(*(middle if n == axis else size for n, size in enumerate(sizes)))
            outcome = _trial(law, subject, smaller)
            if outcome.violation:
                batch, violation, sizes[axis] = smaller, outcome.violation, middle
            else:
                holds, was_seen_to_hold = middle, outcome.kind == "held"
        if was_seen_to_hold:
            boundary.append(f"holds with {holds} {noun}, fails with {sizes[axis]}")
    return failure_of(law, violation, batch.shown(), boundary)


def failure_of(law: Any, violation: Violation, shown: list[str], boundary: list[str]) -> Failure:
    return Failure(
        law=law.__name__,
        statement=inspect.getdoc(law) or "",
        message=str(violation),
        mismatch=violation.mismatch,
        check="recorded",
        shown_input=shown,
        boundary=boundary,
        holds_in=[],
        declare=None,
        saved=None,
        heat_map=heat_map(violation),
    )


def result_of(
    law: Any, name: str, dtype: str, outcomes: list[Outcome], failure: Failure | None, note: str
) -> Result:
    kinds = [outcome.kind for outcome in outcomes]
    status: Status = (
        "passed" if "held" in kinds else "inconclusive" if "inconclusive" in kinds else "skipped"
    )
    refusals = [f"{law.__name__} was skipped: {one.note}" for one in outcomes if one.note]
    return Result(
        target=name,
        op=MODEL,
        law=law.__name__,
        dtype=dtype,
        status="failed" if failure else status,
        cases=sum(kind in ("held", "inconclusive", "broken") for kind in kinds),
        inconclusive=kinds.count("inconclusive"),
        skipped=kinds.count("skipped"),
        worst=round(max((outcome.worst for outcome in outcomes), default=0.0), 4),
        note=refusals[0] if refusals else note,
        failure=failure,
    )
