# What the commands share. CLI11 is not optimised, which saves most of its compile time.
add_library(weir_cli STATIC command.cpp progress.cpp quantity.cpp)
weir_target_defaults(weir_cli)
target_compile_options(weir_cli PRIVATE -O0)
target_link_libraries(weir_cli PUBLIC weir::config PRIVATE CLI11::CLI11)

add_executable(weir main.cpp config_command.cpp config_options.cpp)
weir_target_defaults(weir)
target_link_libraries(weir PRIVATE weir_cli weir::heap fmt::fmt)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${weir_VERSION}")
set_target_properties(weir PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${weir_BINARY_DIR})

target_sources(weir PRIVATE dump_command.cpp)
target_link_libraries(weir PRIVATE weir_dump_reader)

target_sources(weir PRIVATE emit_command.cpp prove_command.cpp verify_command.cpp)
target_link_libraries(weir PRIVATE weir::testing nlohmann_json::nlohmann_json)

add_subdirectory(workloads)
add_subdirectory(costs)
target_sources(weir PRIVATE bench_command.cpp run_command.cpp)
target_link_libraries(weir PRIVATE weir_costs weir_workloads)
