"""Runs a compiled kernel on the checked machine, and reports what the machine found."""
