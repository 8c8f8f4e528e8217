# Lays the stand-in out like a CANN installation, under the build folder's `cann`. It is never part of the wheel.
cmake_minimum_required(VERSION 3.18...3.30)
project(stand_in LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(HOME_FOLDER ${CMAKE_BINARY_DIR}/cann)
file(MAKE_DIRECTORY ${HOME_FOLDER}/lib64 ${HOME_FOLDER}/opp ${HOME_FOLDER}/runtime ${HOME_FOLDER}/compiler)

add_library(ascendcl SHARED empty.cpp handles.cpp mhc.cpp runtime.cpp)
target_compile_options(ascendcl PRIVATE -O2 -Wall -Wextra)
set_target_properties(ascendcl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${HOME_FOLDER}/lib64)
foreach(name acl_op_compiler acl_tdt_channel ge_runner graph hccl nnopbase opapi)
  file(CREATE_LINK libascendcl.so ${HOME_FOLDER}/lib64/lib${name}.so SYMBOLIC)
endforeach()
