"""Grouping a function's nodes into clusters, with a record of every decision."""

from graphweld.cluster.clustering import Cluster, Clustering, ClusterInput, Refusal, Role, Rule
from graphweld.cluster.encapsulation import NEEDED_BY_VALUE
from graphweld.cluster.forming import form_clusters

__all__ = ["NEEDED_BY_VALUE", "Cluster", "ClusterInput", "Clustering", "Refusal", "Role", "Rule", "form_clusters"]
