"""A package whose native parts are named in pyproject.toml."""
