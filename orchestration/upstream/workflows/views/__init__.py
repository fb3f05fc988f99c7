"""Filtered, ordered and paged views, with their counts and their words, for screens that compute nothing."""

from upstream.errors import BadInput


class NotFound(BadInput):
    """There is no such plan, investigation or decision."""
