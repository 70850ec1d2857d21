"""The pytest options. Every pytest run imports this, so the rest waits until one is given."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("seqlaws", "laws of sequence models").addoption
    add(
        "--seqlaws",
        action="append",
        default=[],
        metavar="TARGET",
        help="Collect a test for each operation, law and dtype of TARGET; repeatable.",
    )
    add(
        "--seqlaws-configured",
        action="store_true",
        help="The same for the targets in [tool.seqlaws].",
    )
    add("--seqlaws-profile", choices=["quick", "default", "deep"], help="How many cases to try.")
    add("--seqlaws-seed", type=int, metavar="N", help="By default one is drawn, and shown.")
    add("--seqlaws-timeout", type=float, default=30.0, metavar="SECONDS", help="For one call.")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("seqlaws") or config.getoption("seqlaws_configured"):
        from seqlaws_cli.pytest_session import LawSession

        config.pluginmanager.register(LawSession(config), "seqlaws-session")
