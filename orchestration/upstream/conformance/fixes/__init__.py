"""A fix for each requirement that evidence can mend.

A fix takes an asset, the requirement's setting and the `Grounds`. It returns the changes that would pass the
check, or raises `NeedsPerson` with the reason why there are none.
"""

from collections.abc import Callable
from typing import Any

from upstream.changes.plan import Change
from upstream.conformance.fixes import assertions, descriptions, domains, owners
from upstream.conformance.fixes.grounds import Grounds, NeedsPerson
from upstream.estate import Asset, Facet

Fix = Callable[[Asset, Any, Grounds], list[Change]]

FROM_METADATA: dict[str, tuple[Fix, set[Facet]]] = {
    "require_owner": (owners.fix_owner, set()),
    "require_domain": (domains.fix_domain, {Facet.CONTAINERS}),
    "require_description": (descriptions.fix_description, {Facet.COLUMNS, Facet.COLUMN_LINEAGE}),
    "min_column_description_pct": (descriptions.fix_column_descriptions, {Facet.COLUMN_LINEAGE}),
}
"""Each with the facets that it reads beyond the score's and the priority's."""

FROM_DATA: dict[str, tuple[Fix, set[Facet]]] = {
    # In this order, since the assertions of each count towards the next.
    "require_schema_contract": (assertions.fix_schema_contract, {Facet.COLUMNS}),
    "required_assertion_scopes": (assertions.fix_scopes, {Facet.COLUMNS, Facet.TAGS, Facet.TERMS}),
    "min_assertions": (assertions.fix_count, {Facet.COLUMNS, Facet.TAGS, Facet.TERMS}),
}
"""These query the warehouse, so they run only while the plan has room."""

JUDGEMENTS = {
    "require_glossary_term": "Which business term applies is a person's call.",
    "required_properties": "The value is a business decision, and nothing in the catalog implies it.",
    "freshness_sla_hours": "No edit to the catalog makes data fresh: look at the job that loads it.",
    "max_open_incident_hours": "Only its responders can say that an incident is over.",
}

__all__ = ["FROM_DATA", "FROM_METADATA", "JUDGEMENTS", "Fix", "Grounds", "NeedsPerson"]
