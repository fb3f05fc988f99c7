"""Upstream holds a data estate to what it should be."""
