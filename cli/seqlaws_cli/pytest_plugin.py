"""The pytest options. Every pytest run imports this, so the rest waits until one is given."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("seqlaws", "laws of sequence models").addoption
    add(
        "--seqlaws",
        action="append",
        default=[],
        nargs="?",
        const="",
        metavar="TARGET",
        help="Collect a test for each operation, law and dtype of TARGET; repeatable. "
        "Without one, of the targets in [tool.seqlaws].",
    )
    add("--seqlaws-profile", choices=["quick", "default", "deep"], help="How many cases to try.")
    add("--seqlaws-seed", type=int, metavar="N", help="By default one is drawn, and shown.")
    add("--seqlaws-timeout", type=float, default=30.0, metavar="SECONDS", help="For one call.")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("seqlaws"):
        from seqlaws_cli.pytest_session import LawSession

        config.pluginmanager.register(LawSession(config), "seqlaws-session")
