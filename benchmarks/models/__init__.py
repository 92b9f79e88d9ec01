"""Builders of the workloads. Each takes a random generator and returns a `Built`; all of them import TensorFlow."""
