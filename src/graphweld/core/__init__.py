"""Dtypes, sizes, shapes and errors: the vocabulary of every other layer."""
