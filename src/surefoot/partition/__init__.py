"""Where the parts of a large log are kept and worked on: this machine's disk, or a cluster."""

from typing import Any

from surefoot.partition.store import Budget, MemoryLimit, Store

Cluster = Any
"""A Dask `Client`, or its scheduler's address."""


def store_for(memory_limit: MemoryLimit | None, cluster: Cluster | None) -> Store:
    """On a cluster, the limit is for each of a worker's threads."""
    if cluster is None:
        from surefoot.partition.disk import DiskStore

        return DiskStore(Budget.of(memory_limit))
    from surefoot.partition.dask import ClusterStore

    return ClusterStore(Budget.of(memory_limit), cluster)


__all__ = ["Cluster", "MemoryLimit", "Store", "store_for"]
