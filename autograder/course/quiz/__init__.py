"""A paper quiz for each student, from their own work."""
