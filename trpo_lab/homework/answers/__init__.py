"""Reading a student's files, and taking single functions out of them without running the rest.

That serves `load_functions` and `test_once`. The grader runs the files instead: see autograder/.
"""
