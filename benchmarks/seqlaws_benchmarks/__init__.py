"""Benchmarks of the backends."""
