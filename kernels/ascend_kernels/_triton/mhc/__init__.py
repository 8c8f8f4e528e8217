"""The pre-mixing step of manifold-constrained hyper-connections, and its gradients."""
