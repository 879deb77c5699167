target_sources(weir_emit PRIVATE code.cpp code_mapper.cpp code_pages.cpp code_pool.cpp code_space.cpp
  frame_groups.cpp gdb_object.cpp jitdump.cpp links.cpp loaded_code.cpp loader_lock.cpp perf.cpp
  perf_file.cpp symbols.cpp unwind_rows.cpp unwind_table.cpp unwinders.cpp)
target_link_libraries(weir_emit PRIVATE ${CMAKE_DL_LIBS})
