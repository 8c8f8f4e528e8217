"""The Triton front end. Nothing outside this package imports Triton."""
