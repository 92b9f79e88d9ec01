"""What people ask about a model, as data: its contents, and how fast it runs."""
