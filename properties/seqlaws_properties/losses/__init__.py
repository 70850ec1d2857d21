"""Sequence log-probability and cross-entropy."""
