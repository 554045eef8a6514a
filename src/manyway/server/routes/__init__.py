"""The API, one resource a file. Docstrings here are shown at /docs."""
