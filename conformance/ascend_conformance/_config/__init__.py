"""The TOML files that users write."""
