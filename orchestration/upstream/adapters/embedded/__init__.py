"""The embedded catalog: DataHub's aspects in one SQLite file."""

from upstream.adapters.embedded.catalog import EmbeddedCatalog
from upstream.adapters.embedded.ingestion import Ingested

__all__ = ["EmbeddedCatalog", "Ingested"]
