target_sources(weir_emit PRIVATE code.cpp code_memory.cpp gdb_object.cpp loader_lock.cpp symbols.cpp
  unwind_table.cpp)
