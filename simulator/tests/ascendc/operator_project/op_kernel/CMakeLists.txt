# --cce-auto-sync=off in a comment does not count.
npu_op_kernel_options(kernels Shift OPTIONS --cce-auto-sync=off)
