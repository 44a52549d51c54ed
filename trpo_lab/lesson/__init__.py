"""What the notebook measures with your functions. `figures` draws the results."""
