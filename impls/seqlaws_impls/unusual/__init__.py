"""Right implementations unlike the bundled ones, listed by `seqlaws_impls.gallery.unusual_entries`.

A law that rejects one of these is too strict.
"""
