"""The Ascend C front end: it compiles kernels and host code, and launches them on the checked machine."""
