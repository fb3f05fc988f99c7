"""A dbt project: its profile, its commands and the artifacts that they leave."""

from upstream.adapters.dbt.manifest import load_graph
from upstream.adapters.dbt.profile import Target
from upstream.adapters.dbt.project import DbtProject

__all__ = ["DbtProject", "Target", "load_graph"]
