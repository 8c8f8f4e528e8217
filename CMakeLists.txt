cmake_minimum_required(VERSION 3.18...3.30)
project(ascend_conformance LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)

# One native module for each package that needs one, so that each package is usable alone.
function(add_native_module name package)
  pybind11_add_module(${name} NO_EXTRAS ${ARGN})
  # Contraction would change the rounding that the half-float conversions rely on.
  target_compile_options(${name} PRIVATE -Wall -Wextra -ffp-contract=off)
  install(TARGETS ${name} DESTINATION ${package})
endfunction()

add_native_module(_core ascend_sim csrc/sim/module.cpp csrc/sim/memory.cpp csrc/sim/elements.cpp)
# Nothing traps on floats, and only then may comparisons of them be vectorised.
target_compile_options(_core PRIVATE -fno-trapping-math)
include(csrc/mask/sources.cmake)
add_native_module(_mask ascend_kernels csrc/mask/module.cpp ${MASK_SOURCES})
find_package(Threads REQUIRED)
target_link_libraries(_mask PRIVATE Threads::Threads)
add_native_module(_aclnn ascend_kernels csrc/aclnn/module.cpp)
target_link_libraries(_aclnn PRIVATE ${CMAKE_DL_LIBS})

# The Ascend C operators ship as sources. The simulator compiles them, and so does CANN on a runner.
install(DIRECTORY csrc/operators DESTINATION ascend_kernels/ascendc)
