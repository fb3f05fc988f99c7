"""Filtered, ordered and paged views, with their counts and their words, for screens that compute nothing."""
