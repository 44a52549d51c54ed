"""Running strangers' code: a process for each answer, its limits, and its sandbox."""
