"""From a graph and a request to answers: passes, plans, the executor and the compile policy."""
