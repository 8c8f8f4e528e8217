"""Proposes the tables of pyproject.toml from a project's build files. It runs none of them."""
