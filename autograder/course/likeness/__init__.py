"""Likenesses between submissions, for the instructor to read. None changes a score."""
