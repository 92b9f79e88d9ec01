"""What the author of a pass needs."""
