"""Why each node is where it is: the record of a policy's decisions, as text, data and a page."""
