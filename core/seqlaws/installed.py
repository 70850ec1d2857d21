"""The libraries that a run used, and how to install those that it lacks."""

import platform
import shlex
import sys
from importlib.metadata import requires, version

from packaging.requirements import Requirement

_NOTABLE = (
    *("numpy", "torch", "jax", "flax", "scipy"),
    *("onnx", "onnxruntime", "transformers", "ctranslate2"),
)


def library_versions() -> dict[str, str]:
    """Of this process. A module is asked itself, since its distribution may go by another name."""
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in _NOTABLE}
    found = {name: str(number) for name, number in loaded.items() if number}
    found |= {name: version(name) for name in ("seqlaws", "hypothesis")}
    return {"python": platform.python_version()} | dict(sorted(found.items()))


def install_command(extra: str, module: str) -> str:
    """The command that installs one of seqlaws's extras; where there is none, the module."""
    requirements = map(Requirement, requires("seqlaws") or ())
    wanted = [
        f"{one.name}{one.specifier}"
        for one in requirements
        if one.marker and one.marker.evaluate({"extra": extra})
    ]
    return shlex.join(["pip", "install", *(wanted or [module.partition(".")[0]])])
