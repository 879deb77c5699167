# The CMakeLists.txt of a project that uses the installed prover.
cmake_minimum_required(VERSION 3.25)
project(prover CXX)

find_package(weir 0.1 REQUIRED COMPONENTS testing)
add_executable(prove prove.cpp)
target_link_libraries(prove PRIVATE weir::testing)
