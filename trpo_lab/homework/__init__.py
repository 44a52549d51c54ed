"""What an exercise and an assignment are; finding answers; checking them; the solutions toggle."""
