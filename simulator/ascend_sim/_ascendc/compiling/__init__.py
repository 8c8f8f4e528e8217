"""Turns Ascend C sources into shared libraries, and keeps them in the cache."""
