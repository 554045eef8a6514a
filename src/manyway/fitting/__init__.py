"""Where pictures meet labels."""
