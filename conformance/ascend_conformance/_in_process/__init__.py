"""Serves users' own Hypothesis tests: draws the arguments of one call, and judges that call in this process."""
