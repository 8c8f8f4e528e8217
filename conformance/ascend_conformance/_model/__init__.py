"""What every layer shares: axes, cases, domains, the values of tensors, observations and plans."""
