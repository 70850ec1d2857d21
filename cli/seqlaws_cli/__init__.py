"""The seqlaws command."""
