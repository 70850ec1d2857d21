"""The judge: each operation's spec, cases and laws."""
