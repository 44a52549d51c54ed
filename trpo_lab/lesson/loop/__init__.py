"""What the chapter on the whole loop measures."""
