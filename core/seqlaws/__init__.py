"""Property-based verification of sequence-model code."""
