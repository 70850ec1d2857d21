"""Embedding, linear, layer norm and pooling."""
