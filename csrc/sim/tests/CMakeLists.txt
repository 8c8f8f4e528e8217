cmake_minimum_required(VERSION 3.18...3.30)
project(simulator_tests LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(SANITIZERS address,undefined CACHE STRING "What -fsanitize is given")

add_executable(test_simulator main.cpp test_addressing.cpp test_elements.cpp test_memory.cpp
               ../elements.cpp ../memory.cpp)
target_compile_definitions(test_simulator PRIVATE _GLIBCXX_ASSERTIONS)
target_compile_options(test_simulator PRIVATE -O1 -g1 -Wall -Wextra -ffp-contract=off
                       -fsanitize=${SANITIZERS} -fno-sanitize-recover=all)
target_link_options(test_simulator PRIVATE -fsanitize=${SANITIZERS})
