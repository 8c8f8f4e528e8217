"""Says what is expected of a result, and judges what was returned."""
