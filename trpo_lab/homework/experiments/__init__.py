"""Small experiments on a function that has failed its check, to find where it goes wrong.

They report what they measure, and have no bearing on points.
"""
