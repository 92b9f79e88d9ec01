"""Times Graphweld against its peers: run `python -m benchmarks` from the repository's root."""
