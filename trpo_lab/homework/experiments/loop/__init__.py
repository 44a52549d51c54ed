"""The experiments of the chapter on the whole loop."""
