"""`seqlaws bench`: targets side by side, each result checked before it is timed."""
