"""How the release gate turns a regression into a risk, and a risk into a decision."""

from pydantic import Field

from upstream.spec.section import Amount, Count, Section


class Gate(Section):
    """risk = severity + criticality_weight × criticality + nearness_weight × (near_depth − depth), to 100."""

    material_severity: Amount = Field(2, description="A regression under this severity may proceed.")
    blocking_risk: Amount = Field(80, description="A material regression with this risk is blocked.")
    unmeasured_severity: Amount = Field(20, description="The severity of a change that was not measured.")
    criticality_weight: Amount = Field(10, description="Risk for each point of a tier's criticality.")
    nearness_weight: Amount = Field(5, description="Risk for each hop nearer than `near_depth`.")
    near_depth: Count = Field(4, description="From this depth on, nearness adds no risk.")
