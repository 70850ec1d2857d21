"""Saved models of other libraries, in the shape of the protocol for whole models."""
