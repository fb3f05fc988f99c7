"""The operator console: five server-rendered screens over one HTTP API."""
