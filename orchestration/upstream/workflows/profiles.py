"""Profiling the warehouse, so that a later investigation knows what healthy looked like."""

from upstream.errors import ServiceFailed
from upstream.estate import Estate, Facet
from upstream.incidents.forensics import Forensics
from upstream.incidents.profiles import Profiles, take_profile
from upstream.ports.dbt import Graph
from upstream.sql.facts import Column
from upstream.sql.lineage import Lineage
from upstream.sql.privacy import Privacy
from upstream.workflows.snapshot import snapshot
from upstream.workspace import Workspace

PERSONAL_FACETS = (Facet.COLUMNS, Facet.TAGS, Facet.TERMS)
"""The urn of a tag or term may be opaque, so their names are read too."""


def personal_columns(estate: Estate, graph: Graph) -> list[Column]:
    """The project's columns that the catalog tags as personal data. It needs `PERSONAL_FACETS`."""
    assets = {key: asset for key, node in graph.nodes.items() if (asset := estate.asset(node.urn))}
    return [Column(key, name) for key, asset in assets.items() for name in asset.personal_columns]


def tagged_as_personal(workspace: Workspace, graph: Graph) -> list[Column]:
    try:
        return personal_columns(snapshot(workspace, PERSONAL_FACETS), graph)
    except ServiceFailed:
        # dbt's tags still hold, and an investigation asks the catalog again before it reports anything.
        return []


def record_profiles(workspace: Workspace, personal: list[Column] | None = None) -> int:
    """Stores a profile of every source and model, and says of how many. `personal` spares a read of the tags."""
    if workspace.dbt is None or (warehouse := workspace.warehouse) is None:
        return 0
    graph = workspace.dbt.graph()
    personal = tagged_as_personal(workspace, graph) if personal is None else personal
    with warehouse.held():
        schemas = warehouse.columns([node.relation for node in graph.nodes.values()])
        lineage = Lineage(graph, schemas)
        privacy, profiles = Privacy(lineage, personal), Profiles(workspace.state)
        profile = take_profile(Forensics(warehouse), lineage, schemas, privacy, profiles, workspace.progress)
    return len(profile.tables)
