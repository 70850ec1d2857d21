"""Textbook claims about sequence models, put to the test. See `nox -s claims`."""
