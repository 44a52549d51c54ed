"""Checking a function: call them on stored cases, compare, and explain what differs.

`test_once`, `pytest autograder` and `trpo-lab grade` all come through here.
"""
