"""Experiments on the exercises of the chapter on constraints."""
