"""Laws that are written once for all operations."""
