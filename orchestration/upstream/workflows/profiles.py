"""Profiling the warehouse, so that a later investigation knows what healthy looked like."""

from dataclasses import dataclass, field

from upstream.incidents.forensics import Forensics
from upstream.incidents.privacy import Privacy
from upstream.incidents.profiles import Profiles, take_profile
from upstream.sql.lineage import Lineage
from upstream.workspace import Workspace


@dataclass(frozen=True)
class Profiled:
    tables: int = 0
    unreadable: list[str] = field(default_factory=list)
    """The tables and views that exist, and could not be read."""


def record_profiles(workspace: Workspace) -> Profiled:
    """Stores a profile of every source and model. With no warehouse there is nothing to profile."""
    if workspace.dbt is None or (warehouse := workspace.warehouse) is None:
        return Profiled()
    graph = workspace.dbt.graph()
    with warehouse.held():
        schemas = warehouse.columns([node.relation for node in graph.nodes.values()])
        lineage = Lineage(graph, schemas)
        privacy, profiles = Privacy(lineage), Profiles(workspace.state)
        profile = take_profile(Forensics(warehouse), lineage, schemas, privacy, profiles, workspace.progress)
    stored = [node for node in graph.nodes.values() if node.relation in schemas]
    return Profiled(
        len(profile.tables), [node.name for node in stored if node.unique_id not in profile.tables]
    )
