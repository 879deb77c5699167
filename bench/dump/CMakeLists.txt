add_executable(weir-dump-bench dump_bench.cpp)
weir_target_defaults(weir-dump-bench)
target_link_libraries(weir-dump-bench PRIVATE weir::heap)
add_dependencies(benchmarks weir-dump-bench)
