"""Attention in its padded, packed and paged forms, with its gradients, its merge and its softmax."""
