"""Ingestion that keeps what others wrote: a three-way merge of the aspects that have no editable twin."""

from collections.abc import Callable, Hashable
from typing import Any

import orjson

from upstream.adapters.embedded.database import Database
from upstream.adapters.embedded.ingestion import Ingested, Ingestion, checked, encoded
from upstream.adapters.metadata.patch import patched
from upstream.adapters.metadata.records import Proposal
from upstream.ports.catalog import AspectKey, without_derived
from upstream.serial import Json

SHARED_LISTS: dict[str, tuple[str, Callable[[Any], Hashable]]] = {
    "ownership": ("owners", lambda entry: (entry["owner"], entry.get("type"), entry.get("typeUrn"))),
    "globalTags": ("tags", lambda entry: entry["tag"]),
    "glossaryTerms": ("terms", lambda entry: entry["urn"]),
    "domains": ("domains", lambda entry: entry),
    "structuredProperties": ("properties", lambda entry: entry["propertyUrn"]),
}
"""For each aspect, its list and what makes two entries the same one."""


class MergingIngestion(Ingestion):
    def __init__(self, db: Database, run_id: str) -> None:
        super().__init__(db, run_id)
        self._sent: dict[AspectKey, Json] = {}
        self._described: set[str] = set()
        self._removed: dict[str, bool] = {}

    def apply(self, proposal: Proposal) -> None:
        urn, aspect, body, change, _ = proposal
        if change == "DELETE" or aspect not in SHARED_LISTS:
            super().apply(proposal._replace(run_id=None))
        else:
            value = patched(aspect, self._sent.get((urn, aspect), {}), body) if change == "PATCH" else body
            self._sent[urn, aspect] = checked(urn, aspect, value)
            self._aspects += 1
        if change == "DELETE" or aspect in self._timeseries:
            return
        if aspect == "status":
            self._removed[urn] = isinstance(body, dict) and bool(body.get("removed"))
        else:
            self._described.add(urn)

    def finish(self) -> Ingested:
        sql = "SELECT urn, aspect, entries FROM synced_entries JOIN entities ON id = entity"
        before = {(urn, aspect): orjson.loads(entries) for urn, aspect, entries in self._db.run(sql)}
        # A source leaves an aspect out once it has no entries for it.
        withdrawn: dict[AspectKey, Json] = {key: {} for key in before if key[0] in self._described}
        for (urn, aspect), value in {**withdrawn, **self._sent}.items():
            self._merge(urn, aspect, value, before.get((urn, aspect), []))
        for urn in self._ids.keys() & {*self._described, *self._removed}:
            if self._removed.get(urn):
                self._db.run("DELETE FROM synced_entities WHERE entity = ?", self._id(urn))
            else:
                self._db.run("INSERT OR IGNORE INTO synced_entities VALUES (?)", self._id(urn))
        return super().finish()

    def _merge(self, urn: str, aspect: str, sent: Json, sent_before: list[Any]) -> None:
        """An entry that someone else added or edited is theirs, and wins over the source's."""
        field, key = SHARED_LISTS[aspect]
        current = self._current(urn, aspect) or {}
        theirs = [entry for entry in current.get(field, []) if entry not in sent_before]
        taken = set(map(key, theirs))
        ours = [entry for entry in sent.get(field, []) if key(entry) not in taken]
        order = {key(entry): position for position, entry in enumerate(current.get(field, []))}
        entries = sorted([*ours, *theirs], key=lambda entry: order.get(key(entry), len(order)))
        if not current or entries != current.get(field):
            self._store(urn, aspect, without_derived({**current, **sent, field: entries}), None)
        self._db.run(
            "INSERT OR REPLACE INTO synced_entries VALUES (?, ?, ?)", self._id(urn), aspect, encoded(ours)
        )
