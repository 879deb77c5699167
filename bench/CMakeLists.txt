# `benchmarks` builds everything that run.py runs, except the Java classes.
add_custom_target(benchmarks)

find_package(benchmark REQUIRED)
add_executable(weir-micro
  micro/collections.cpp micro/emission.cpp micro/main.cpp micro/pattern.cpp micro/stubs.cpp)
weir_target_defaults(weir-micro)
target_link_libraries(weir-micro PRIVATE weir_costs weir_workloads weir::asmjit benchmark::benchmark)
add_dependencies(benchmarks weir weir-micro)

# A peer is workloads.cpp on one heap.
function(weir_add_peer name)
  add_executable(workloads-${name} peers/workloads.cpp)
  weir_target_defaults(workloads-${name})
  add_dependencies(benchmarks workloads-${name})
endfunction()

weir_add_peer(malloc)

find_library(BOEHM_LIBRARY gc)
find_path(BOEHM_INCLUDE_DIR gc.h)
if(BOEHM_LIBRARY AND BOEHM_INCLUDE_DIR)
  add_library(weir_boehm INTERFACE)
  target_compile_definitions(weir_boehm INTERFACE USE_BOEHM)
  target_include_directories(weir_boehm SYSTEM INTERFACE ${BOEHM_INCLUDE_DIR})
  target_link_libraries(weir_boehm INTERFACE ${BOEHM_LIBRARY} Threads::Threads)
  weir_add_peer(boehm)
  target_link_libraries(workloads-boehm PRIVATE weir_boehm)
endif()

add_library(weir_race STATIC race/race.cpp)
weir_target_defaults(weir_race)
target_link_libraries(weir_race PUBLIC fmt::fmt)

add_subdirectory(classic)
add_subdirectory(code)
add_subdirectory(dump)
if(TARGET weir::llvm)
  add_subdirectory(llvm)
endif()
add_subdirectory(stacks)
add_subdirectory(tails)
