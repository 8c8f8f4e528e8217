file(GLOB host_sources ${CMAKE_CURRENT_SOURCE_DIR}/*.cpp)

# This writes the aclnn entries and the graph's prototypes from the definitions.
npu_op_code_gen(SRC ${host_sources} PACKAGE ${package_name} OUT_DIR ${ASCEND_AUTOGEN_PATH})
file(GLOB entries ${ASCEND_AUTOGEN_PATH}/aclnn_*.cpp)
file(GLOB prototypes ${ASCEND_AUTOGEN_PATH}/op_proto.cc)
set_source_files_properties(${entries} ${prototypes} PROPERTIES GENERATED TRUE)

npu_op_library(cust_optiling TILING ${host_sources})
npu_op_library(cust_opapi ACLNN ${entries})
npu_op_library(cust_op_proto GRAPH ${host_sources} ${prototypes})
npu_op_package_add(${package_name} LIBRARY cust_optiling cust_opapi cust_op_proto)
