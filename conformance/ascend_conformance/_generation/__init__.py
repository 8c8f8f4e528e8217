"""Draws, enlarges and shrinks the cases of an operator inside a domain."""
