"""The change that raises a DataHub incident for a proven cause."""

from upstream.changes import catalog_changes
from upstream.changes.plan import Change, Evidence
from upstream.estate import Estate
from upstream.incidents.markdown import incident_description
from upstream.incidents.report import Fault, Kind, Report
from upstream.incidents.wording import headline

_TYPES: dict[Kind, str] = {
    "column_renamed": "DATA_SCHEMA",
    "column_dropped": "DATA_SCHEMA",
    "column_retyped": "DATA_SCHEMA",
    "duplicate_load": "VOLUME",
    "join_fan_out": "VOLUME",
    "missing_rows": "VOLUME",
    "stale_feed": "FRESHNESS",
    "sql_change": "SQL",
}


def incident_key(estate: Estate, cause: Fault) -> str:
    """The same for a fault whichever symptom led to it, and a new one once that incident is resolved."""
    key = f"{cause.urn}|{cause.column}|{cause.kind}|{cause.cohort}"
    while (known := estate.entities.get(incident_urn(key))) and known.incident:
        if known.incident.resolved_at is None and not known.removed:
            break
        key += "|again"
    return key


def incident_urn(key: str) -> str:
    return catalog_changes.own_urn("incident", key)


def raise_incident(asset: str, key: str, report: Report, cause: Fault) -> Change:
    title = headline(cause)
    evidence = Evidence(
        source="investigation",
        statement=f"{cause.label}: {cause.signature}",
        measured={"investigation": report.id, "confidence": report.confidence},
    )
    kind = _TYPES.get(cause.kind, "FIELD")
    return catalog_changes.raise_incident(
        asset, key, kind, title[0].upper() + title[1:], incident_description(report), [evidence]
    )
