"""Lloyd's steps, on rows that may be anywhere."""
