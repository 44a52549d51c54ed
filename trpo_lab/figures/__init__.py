"""Data in, matplotlib Figure out. Nothing here computes any part of TRPO."""
