"""TensorFlow, set up as the reference that answers are compared with."""

import os

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import tensorflow as tf

__all__ = ["session", "tf"]


def session(graph=None):
    """A session that runs the graph as written: no Grappler, no constant folding, no XLA."""
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    options = config.graph_options.optimizer_options
    options.opt_level = tf.compat.v1.OptimizerOptions.L0
    options.global_jit_level = tf.compat.v1.OptimizerOptions.OFF
    options.do_constant_folding = False
    options.do_common_subexpression_elimination = False
    return tf.compat.v1.Session(graph=graph, config=config)
