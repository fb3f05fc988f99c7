"""The use cases: one function each, returning a typed view."""
