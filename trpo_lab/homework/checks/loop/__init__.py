"""How the exercises of the chapter on the whole loop are called."""
