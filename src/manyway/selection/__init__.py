"""Choosing subsets: of views, of learners and of base classes."""
