"""Writes the report folder: results, saved cases and the commands that replay them."""
