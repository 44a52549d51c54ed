"""What the chapter on constraints measures."""
