"""Right building blocks, which the gallery's entries assemble with one part changed."""
