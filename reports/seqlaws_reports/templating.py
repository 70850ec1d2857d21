"""The one way in which templates are loaded."""

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape


def new_environment() -> Environment:
    return Environment(
        loader=PackageLoader("seqlaws_reports"),
        autoescape=select_autoescape(["html.jinja"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
