target_sources(weir_emit PRIVATE code.cpp code_memory.cpp gdb_object.cpp loader_lock.cpp symbols.cpp
  unwind_rows.cpp unwind_table.cpp unwinders.cpp)
target_link_libraries(weir_emit PRIVATE ${CMAKE_DL_LIBS})
