"""Reading what an assertion is about, from any of DataHub's shapes for one."""

from upstream import urns
from upstream.estate.entity import Assertion, Entity
from upstream.serial import Json

COLUMN, ROWS, SCHEMA, FRESHNESS = "DATASET_COLUMN", "DATASET_ROWS", "DATASET_SCHEMA", "DATASET_FRESHNESS"

_SCOPE_OF_SHAPE = {
    "datasetAssertion": ROWS,
    "fieldAssertion": COLUMN,
    "volumeAssertion": ROWS,
    "sqlAssertion": ROWS,
    "schemaAssertion": SCHEMA,
    "freshnessAssertion": FRESHNESS,
    "customAssertion": ROWS,
}


def read_assertion(entity: Entity, info: Json) -> None:
    shape = next((name for name in _SCOPE_OF_SHAPE if info.get(name)), None)
    body = info[shape] if shape else {}
    column = _column(body)
    created = (info.get("source") or {}).get("created") or {}
    entity.assertion = Assertion(
        urn=entity.urn,
        target=body.get("entity") or body.get("dataset") or info.get("entityUrn") or "",
        scope=_scope(shape, body, column),
        column=column,
        proves_unique=column is not None
        and body.get("aggregation") == "UNIQUE_PROPOTION",  # DataHub's spelling
        by_upstream=created.get("actor") == urns.ACTOR,
        info=info,
    )


def _scope(shape: str | None, body: Json, column: str | None) -> str:
    stated: str = body.get("scope") or "UNKNOWN"
    if stated != "UNKNOWN" or shape is None:
        return stated
    if column is not None:
        return COLUMN
    if shape == "customAssertion":
        label = (body.get("type") or "").lower()
        for word, scope in (("fresh", FRESHNESS), ("schema", SCHEMA), ("column", COLUMN)):
            if word in label:
                return scope
    return _SCOPE_OF_SHAPE[shape]


def _column(body: Json) -> str | None:
    if field_urn := body.get("field") or next(iter(body.get("fields") or ()), None):
        return urns.column_name(urns.split_field(field_urn)[1])
    native = body.get("fieldValuesAssertion") or body.get("fieldMetricAssertion") or {}
    path = (native.get("field") or {}).get("path")
    return urns.column_name(path) if path else None
