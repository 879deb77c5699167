# The CMakeLists.txt of a project that uses Weir, installed or fetched.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)
enable_testing()

if(WEIR_GIT)
  include(FetchContent)
  FetchContent_Declare(weir GIT_REPOSITORY ${WEIR_GIT} GIT_TAG ${WEIR_TAG})
  FetchContent_MakeAvailable(weir)
else()
  find_package(weir 0.1 REQUIRED COMPONENTS heap ${ASSEMBLER})
endif()

add_executable(hello hello.cpp)
target_link_libraries(hello PRIVATE weir::heap weir::${ASSEMBLER})
