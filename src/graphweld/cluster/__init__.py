"""Grouping a function's nodes into clusters, with a record of every decision."""

from graphweld.cluster.clustering import Cluster, Clustering, ClusterInput, Refusal, Role, Rule
from graphweld.cluster.forming import form_clusters

__all__ = ["Cluster", "ClusterInput", "Clustering", "Refusal", "Role", "Rule", "form_clusters"]
