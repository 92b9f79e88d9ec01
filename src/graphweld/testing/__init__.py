"""Matchers for the nodes of a graph."""
