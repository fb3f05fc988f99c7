"""Post-mortems in the catalog. They say where to look first and what is fragile, and never prove anything."""

from typing import NamedTuple

from upstream.ports.catalog import Catalog

SUBTYPE = "Post-mortem"
_PREFIX = "upstream.post_mortem."


class PostMortem(NamedTuple):
    asset: str
    """The urn of the asset that was at fault."""
    kind: str
    column: str | None
    symptom: str
    """The urn of the asset where it showed."""

    def properties(self) -> dict[str, str]:
        return {_PREFIX + name: value for name, value in self._asdict().items() if value}


def read_post_mortems(catalog: Catalog) -> dict[str, PostMortem]:
    """By the document's urn."""
    found = {}
    for urn, aspects in catalog.scan("document", ("documentInfo", "status")):
        properties = aspects.get("documentInfo", {}).get("customProperties") or {}
        asset, kind, column, symptom = (properties.get(_PREFIX + name) for name in PostMortem._fields)
        if asset and kind and symptom and not aspects.get("status", {}).get("removed"):
            found[urn] = PostMortem(asset, kind, column, symptom)
    return found
