"""The `upstream` command. Each subcommand calls one workflow and renders its view."""
