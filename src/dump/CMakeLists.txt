# What the writers and the reader share needs no heap, and is compiled once for both.
add_library(weir_dump_files OBJECT format_names.cpp output_file.cpp snapshot_writer.cpp text.cpp)
weir_target_defaults(weir_dump_files)
target_link_libraries(weir_dump_files PRIVATE weir::config)
set_target_properties(weir_dump_files PROPERTIES POSITION_INDEPENDENT_CODE ON)

target_sources(weir_heap PRIVATE $<TARGET_OBJECTS:weir_dump_files>
  dump.cpp heap_view.cpp live_graph.cpp live_rawheap.cpp live_snapshot.cpp object_set.cpp
  rawheap_types.cpp reachability.cpp)
weir_compile_alone(weir_heap live_rawheap.cpp reachability.cpp)

# The reader behind `weir dump`. It is not installed.
add_library(weir_dump_reader STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:weir_dump_files>
  reader/analysis.cpp reader/dominators.cpp reader/graph.cpp reader/json_value.cpp
  reader/metadata.cpp reader/rawheap_file.cpp reader/rawheap_parser.cpp reader/snapshot_parser.cpp
  reader/v8_retainers.cpp)
weir_target_defaults(weir_dump_reader)
target_link_libraries(weir_dump_reader PUBLIC weir::config)
