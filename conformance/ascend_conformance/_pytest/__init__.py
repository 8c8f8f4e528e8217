"""All that needs pytest: the plugin, its fixture, `--npu-sim`, and the scheduler for several workers."""
