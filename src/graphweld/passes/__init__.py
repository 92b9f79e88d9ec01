"""Passes that edit a function in place. Each skips the nodes whose ops it does not know."""
