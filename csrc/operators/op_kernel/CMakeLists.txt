# Each operator's source has its name in snake case. The kernels need auto-sync, which is on by default.
npu_op_kernel_sources(kernels KERNEL_DIR ./)
npu_op_kernel_library(kernels SRC_BASE ${CMAKE_CURRENT_SOURCE_DIR} TILING_LIBRARY cust_optiling)
npu_op_package_add(${package_name} LIBRARY kernels)
