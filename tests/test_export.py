"""An exported script fails on the fault, passes on a right backend, and needs no seqlaws."""

import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

import seqlaws
from seqlaws.counterexamples import read_counterexample
from seqlaws_impls.gallery import faulty_entries
from seqlaws_reports.script import standalone_script

# One entry of the gallery for each way in which a script shows a fault.
ENTRIES = {
    "value": "linear_reads_weight_as_packed",
    "refusal": "attention_accepts_no_keys",
    "score": "beam_does_not_reorder_the_state",
    "recorded": "sample_broadcasts_one_draw_to_all_rows",
    "search": "beam_stops_once_enough_have_finished",
    "prefix": "beam_of_width_one_forces_eos_at_the_cap",
    "modified": "unroll_writes_predictions_into_targets",
    "gradient": "gru_backward_ignores_final_state",
    "gradient_sum": "pool_gives_each_tied_maximum_the_whole_gradient",
    "stale": "embed_caches_table_by_identity",
    "form": "softmax_moves_axis_but_swaps_it_back",
    "overwritten": "softmax_reuses_output_buffer",
    "repeatable": "sample_takes_seed_zero_for_no_seed",
}


def target_of(name):
    (entry,) = (entry for entry in faulty_entries() if entry.name == name)
    homes = [n for n, module in sys.modules.items() if n.startswith("seqlaws_impls.faulty.")]
    home = next(n for n in homes if vars(sys.modules[n]).get(name) is entry)
    return f"{home}:{name}.backend", entry.backend


def run_script(script):
    Path("script.py").write_text(script, encoding="utf-8")
    return subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)


@pytest.mark.parametrize(("check", "name"), ENTRIES.items())
def test_the_script_tells_the_fault_from_the_fix(check, name):
    target, backend = target_of(name)
    report = seqlaws.check(target, dtypes=backend.dtypes[:1], profile="quick", seed=0)
    failure = next(result.failure for result in report.failures if result.failure.check == check)
    saved = read_counterexample(Path(failure.saved))
    assert "AssertionError" in run_script(standalone_script(saved)).stderr
    fixed = run_script(standalone_script(replace(saved, target=saved.array_library)))
    assert fixed.returncode == 0, fixed.stderr


def test_the_script_of_a_file_runs_without_seqlaws_whatever_its_name(naive_softmax):
    odd_name = Path(naive_softmax).rename('it\'s "odd" {{ 1 }}.py')
    failure = seqlaws.check(odd_name, profile="quick", seed=0).failures[0].failure
    script = standalone_script(read_counterexample(Path(failure.saved)))
    assert "got nan" in run_script(f"import sys; sys.modules['seqlaws'] = None\n{script}").stderr


def test_a_fault_across_dtypes_is_found_in_one_dtype_alone_and_exported(run):
    target, _ = target_of("linear_keeps_a_workspace_for_each_shape_whatever_the_dtype")
    code, out, _ = run("check", target, "--dtype", "float64", "--profile", "quick", "--seed", 0)
    (saved,) = Path(".seqlaws").glob("*/*other_dtypes_are_forgotten.json")
    assert (code, run("replay", saved)[0]) == (1, 1), out
    assert "AssertionError" in run_script(standalone_script(read_counterexample(saved))).stderr
