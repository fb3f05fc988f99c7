"""The bounds of monitoring, investigation and repair."""

from pydantic import Field

from upstream.spec.section import Count, Section, Share


class Reliability(Section):
    min_confidence_to_remediate: Share = Field(0.75, description="Below this an investigation abstains.")
    immunize_on_resolve: bool = Field(True, description="A repair also adds a guard against a repeat.")
    max_lineage_hops: Count | None = Field(None, description="A sibling pair is one hop. Default: no limit.")
    max_forensic_queries: Count = Field(40, description="Warehouse queries for one investigation.")
    max_retries: Count = Field(1, description="Further passes before an investigation abstains.")
