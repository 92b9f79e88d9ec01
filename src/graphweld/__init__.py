"""Graphweld compiles and runs TensorFlow graphs without TensorFlow."""
