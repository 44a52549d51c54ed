"""Finding answers in notebooks and Python files, without running anything else in them."""
