"""The references in torch."""
