"""Broken implementations, listed by `seqlaws_impls.gallery.faulty_entries`.

Each has one defect, which its name states, and is otherwise right. Only a law that finds that
defect can catch it.
"""
