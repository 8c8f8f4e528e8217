"""Loads an implementation, calls it on a case and judges the call, all in the present process."""
