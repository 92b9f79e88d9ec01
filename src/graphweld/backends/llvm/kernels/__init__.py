"""Kernel generators. A kernel is a frozen description, so equal ones are written and compiled once."""
