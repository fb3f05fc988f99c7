"""Exporting Upstream's assertions for Great Expectations."""

from upstream.estate import Facet
from upstream.repair import immunizing
from upstream.serial import Json
from upstream.workflows.snapshot import snapshot
from upstream.workspace import Workspace


def suite(workspace: Workspace, name: str) -> Json:
    asset = snapshot(workspace, (Facet.NAMES, Facet.ASSERTIONS)).find(name)
    stored = workspace.catalog.read([(assertion.urn, "assertionInfo") for assertion, _ in asset.assertions])
    return immunizing.suite(asset.name, (stored[key].value for key in sorted(stored)))
