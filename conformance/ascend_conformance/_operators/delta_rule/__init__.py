"""Linear attention by the gated delta rule: over whole sequences, and in steps."""
