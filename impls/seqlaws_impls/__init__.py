"""Backends, adapters to other libraries, and the gallery that the laws are scored on."""
