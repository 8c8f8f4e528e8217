"""Attention in its padded, packed and paged forms, with its gradients and its merge."""
