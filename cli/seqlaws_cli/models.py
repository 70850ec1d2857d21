"""The subcommand for whole models."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from seqlaws_cli import options


@click.command()
@click.argument("name", metavar="NAME_OR_DIR")
@click.option(
    "--against",
    metavar="DIR",
    help="Compare this copy with the model: another checkpoint, or a CTranslate2 conversion.",
)
@click.option(
    "--prompts",
    "prompt_file",
    type=options.FILE,
    metavar="FILE",
    help="Use these sources, one to a line of UTF-8 text.",
)
@click.option(
    "--dtype",
    type=click.Choice(["float32", "float16", "bfloat16"]),
    default="float32",
    show_default=True,
    help="What the model is loaded in.",
)
@click.option("--trust-remote-code", is_flag=True, help="Run code that comes with a checkpoint.")
@options.seed
@options.json
@options.junit
@options.html
def model(
    name: str,
    against: str | None,
    prompt_file: Path | None,
    dtype: str,
    trust_remote_code: bool,
    seed: int | None,
    **files: Path | None,
) -> int:
    """Check a whole model, or a copy against it.

    It is a transformers encoder-decoder or causal language model, or the .safetensors file of a
    bundled system.
    """
    from seqlaws.model_checks import check_model, read_prompts
    from seqlaws_cli.outputs import Outputs, progress_bar

    outputs, prompts = Outputs(**files), read_prompts(prompt_file) if prompt_file else None
    with progress_bar("Checking") as progress, redirect_stdout(sys.stderr):
        report = check_model(
            name,
            against=against,
            prompts=prompts,
            dtype=dtype,
            seed=seed,
            trust_remote_code=trust_remote_code,
            progress=progress,
        )
    return outputs.deliver(report)
