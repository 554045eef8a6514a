"""Choosing a subset of learners."""
