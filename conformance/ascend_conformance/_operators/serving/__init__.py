"""The small operators around attention in a served model."""
