"""The speed gate: two versions of any asv project, timed in alternation until it is clear."""
