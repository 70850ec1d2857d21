"""Scores the laws on the gallery, beside the two plain methods. Run it with `nox -s gallery`."""

import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context

import click

from seqlaws.laws import all_laws
from seqlaws.model_checks import check_model
from seqlaws.profiles import PROFILES
from seqlaws.requests import Settings
from seqlaws.results import CONFORMANCE, Result
from seqlaws.runner import check_unit
from seqlaws.targets import describe
from seqlaws_benchmarks.plain_methods import comparable, plain_hypothesis, random_allclose
from seqlaws_impls.gallery import Entry, faulty_entries, unusual_entries
from seqlaws_impls.miswired import MISWIRED

_LEAST_CAUGHT = {"quick": 0.9, "default": 1.0, "deep": 1.0}
_PLAIN: dict[str, Callable[[Entry, int], bool]] = {
    "random input and allclose": random_allclose,
    "plain Hypothesis, 100 examples": plain_hypothesis,
}


@cache
def _entries() -> dict[str, Entry]:
    return {entry.name: entry for entry in (*faulty_entries(), *unusual_entries())}


def results_of(
    name: str, profile: str, seed: int, laws: Collection[str] | None = None
) -> list[Result]:
    """An entry's results, up to its first failure."""
    entry, results = _entries()[name], []
    target, settings = (
        describe(entry.backend, name),
        Settings(profile, seed, laws=laws, verdict_only=True),
    )
    for dtype in target.dtypes:
        results += check_unit(target, entry.op, dtype, settings)
        if _broken(results):
            break
    return results


def _broken(results: Iterable[Result]) -> set[str]:
    return {result.law for result in results if result.status == "failed"}


def _is_accused_plainly(method: str, seed: int, name: str) -> bool:
    return _PLAIN[method](_entries()[name], seed)


def _catches_something(law_name: str, ops: Sequence[str], seed: int) -> bool:
    """Whether a law that another beat to every entry can catch one on its own."""
    names = [entry.name for entry in faulty_entries() if entry.op in ops]
    tries = ((name, profile) for profile in ("quick", "default") for name in names)
    return any(_broken(results_of(name, profile, seed, [law_name])) for name, profile in tries)


def _miswired_models_missed(seeds: Sequence[int]) -> list[str]:
    missed = [
        name
        for name, make in MISWIRED.items()
        if not all(check_model(make(seed), seed=seed).failures for seed in seeds)
    ]
    click.echo(f"{len(MISWIRED) - len(missed)} of {len(MISWIRED)} miswired models are caught")
    return missed


def _row(method: str, accused: Collection[str], names: Collection[str]) -> None:
    def share(is_faulty: bool) -> str:
        group = [name for name in names if (_entries()[name].kind is not None) == is_faulty]
        return f"{sum(name in accused for name in group)} of {len(group)}" if group else "-"

    click.echo(f"{method:<34}{share(True):>16}{share(False):>24}")


@click.command()
@click.option(
    "--profile", "profiles", multiple=True, default=["default"], type=click.Choice(list(PROFILES))
)
@click.option("--seed", "seeds", multiple=True, default=[0], type=int)
@click.option(
    "--faulty-only", is_flag=True, help="Leave out the right entries and the plain methods."
)
def main(profiles: Sequence[str], seeds: Sequence[int], faulty_only: bool) -> None:
    """Exit 1 if a fault is missed, a right entry is accused, or a law catches nothing."""
    faulty = [entry.name for entry in faulty_entries()]
    names = faulty if faulty_only else list(_entries())
    complaints, proven = [], set()
    click.echo(f"{'method':<34}{'faults caught':>16}{'right entries accused':>24}")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for profile, seed in ((profile, seed) for profile in profiles for seed in seeds):
            found = pool.map(partial(results_of, profile=profile, seed=seed), names)
            results = dict(zip(names, found, strict=True))
            accused = {name for name in names if _broken(results[name])}
            _row(f"seqlaws {profile}, seed {seed}", accused, names)
            proven |= _broken(result for name in faulty for result in results[name])
            missed = [name for name in faulty if name not in accused]
            if len(missed) > (1 - _LEAST_CAUGHT[profile]) * len(faulty):
                complaints.append(f"{profile}, seed {seed}, missed: {', '.join(missed)}")
            for name in set(names) - set(faulty):
                passed = any(r.law == CONFORMANCE and r.status == "passed" for r in results[name])
                if name in accused or not passed:
                    complaints.append(f"{name} did not pass: {', '.join(_broken(results[name]))}")
        if escaped := _miswired_models_missed(seeds):
            complaints.append(f"miswired models missed: {', '.join(escaped)}")
        if not faulty_only:
            plain, caught = [name for name in names if comparable(_entries()[name])], set()
            for method in _PLAIN:
                verdicts = pool.map(partial(_is_accused_plainly, method, seeds[0]), plain)
                accused = {name for name, verdict in zip(plain, verdicts, strict=True) if verdict}
                _row(method, accused, plain)
                caught |= accused
            _row("either plain method", caught, plain)
            unproven = [law for law in all_laws() if law.name not in proven]
            futures = [
                pool.submit(_catches_something, law.name, law.ops, seeds[0]) for law in unproven
            ]
            idle = [
                law.name for law, found in zip(unproven, futures, strict=True) if not found.result()
            ]
            click.echo(f"{len(all_laws()) - len(idle)} of {len(all_laws())} laws catch an entry")
            complaints += [f"{name} catches no entry" for name in idle]
    click.echo("\n".join(complaints), err=True)
    sys.exit(bool(complaints))


if __name__ == "__main__":
    main()
