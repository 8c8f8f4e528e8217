"""Translates TTIR into numpy code and runs it, with every access checked."""
