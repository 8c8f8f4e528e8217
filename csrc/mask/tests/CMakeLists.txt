cmake_minimum_required(VERSION 3.18...3.30)
project(mask_tests LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(SANITIZERS address,undefined CACHE STRING "What -fsanitize is given")
find_package(Threads REQUIRED)
include(../sources.cmake)

add_executable(test_operators test_operators.cpp ${MASK_SOURCES})
target_compile_definitions(test_operators PRIVATE _GLIBCXX_ASSERTIONS)
target_compile_options(test_operators PRIVATE -O1 -g -Wall -Wextra -fsanitize=${SANITIZERS} -fno-sanitize-recover=all)
target_link_options(test_operators PRIVATE -fsanitize=${SANITIZERS})
target_link_libraries(test_operators PRIVATE Threads::Threads)
