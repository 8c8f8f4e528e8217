set(MASK_SOURCES bits.cpp clustering.cpp coarsen.cpp graph_orders.cpp search.cpp select.cpp)
list(TRANSFORM MASK_SOURCES PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
