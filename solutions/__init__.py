"""For instructors only: the answers, the lesson's source, and what the checks are made from."""
