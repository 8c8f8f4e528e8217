"""Operators that only move data, and so must keep every bit."""
