"""Personal values are never a cohort, a series or a word in a report."""

from upstream.sql.privacy import Privacy

__all__ = ["Privacy"]
