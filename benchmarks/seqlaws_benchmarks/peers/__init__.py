"""The speed targets, each measured beside its peer in one run. See `nox -s peers`."""
