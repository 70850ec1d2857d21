"""Dot-product, additive and multi-head attention."""
