# A custom operator package for CANN 9.0 or later. `python -m ascend_kernels.ascendc FOLDER` builds and installs it.
# The simulator does not run these files. It compiles op_host and op_kernel itself.
cmake_minimum_required(VERSION 3.16)
project(conformance_operators)
find_package(ASC REQUIRED)

set(ASCEND_COMPUTE_UNIT ascend910b ascend910_93)
set(package_name ascend_conformance)
npu_op_package(${package_name} TYPE RUN CONFIG INSTALL_PATH ${CMAKE_BINARY_DIR})

add_subdirectory(op_host)
add_subdirectory(op_kernel)
