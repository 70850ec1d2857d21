"""Temperature, top-k and top-p."""
