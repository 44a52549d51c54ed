"""Grading: the rubric, the processes that answers run in, and the `pytest autograder` suite."""
