"""Runs one check: chooses its cases, counts them, and groups and shrinks what fails."""
