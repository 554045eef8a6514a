"""Features to scores, one head a file."""
