"""Tasks to try manyway on, and scoring its answers."""
