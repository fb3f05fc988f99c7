"""Which columns hold personal data.: by name, by label, and along lineage."""

import re
from collections.abc import Iterable
from functools import cached_property

from upstream.personal import is_personal_tag
from upstream.serial import Json
from upstream.sql.facts import Column
from upstream.sql.lineage import Lineage

_NAME = re.compile(
    r"e_?mail(_address)?$|phone(_number)?$|ssn|passport|iban|surname|birth|(^|_)dob$|street|ip_address"
    r"|(first|last|full|given|family|customer|user|patient|employee|member|contact)_?name"
)
_POOLED = ("count", "count_distinct", "count_if")


class Privacy:
    """A tag anywhere along a column's lineage covers the values that it is made from and made into."""

    def __init__(self, lineage: Lineage, tagged_in_catalog: Iterable[Column] = ()) -> None:
        self._lineage = lineage
        self._tagged = {*tagged_in_catalog} | {
            Column(node.unique_id, name.lower())
            for node in lineage.graph.nodes.values()
            for name, declared in node.columns.items()
            if _is_declared_personal(declared)
        }

    def covers(self, column: Column) -> bool:
        if _NAME.search(column.name) or column in self._tagged_and_inputs:
            return True
        if not self._tagged or self._lineage.value(column).aggregate in _POOLED:
            return False
        return not self._tagged_and_inputs.isdisjoint(self._lineage.upstream(column, values_only=True))

    @cached_property
    def _tagged_and_inputs(self) -> set[Column]:
        inputs = (self._lineage.upstream(column, values_only=True) for column in self._tagged)
        return self._tagged.union(*inputs)


def _is_declared_personal(declared: Json) -> bool:
    meta = declared.get("meta") or {}
    words = [*(declared.get("tags") or ())]
    for key, value in meta.items():
        if value and str(value).lower() not in ("false", "no", "none"):
            words += [key, *([value] if isinstance(value, str) else [])]
    return any(is_personal_tag(str(word)) for word in words)
