"""Unrolling, and greedy, sampled and beam search."""
