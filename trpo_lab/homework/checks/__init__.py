"""Checking a function: call it on stored cases, compare, and explain what differs.

`test_once`, `pytest autograder` and `trpo-lab grade` all come through here.
"""
