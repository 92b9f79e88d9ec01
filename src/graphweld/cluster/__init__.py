"""Grouping a function's nodes into clusters, with a record of every decision."""

from graphweld.cluster.clustering import Cluster, Clustering, ClusterInput, Refusal, Role, Rule

__all__ = ["Cluster", "ClusterInput", "Clustering", "Refusal", "Role", "Rule"]
