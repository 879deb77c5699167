target_sources(weir_emit PRIVATE code.cpp code_memory.cpp gdb_object.cpp symbols.cpp unwind_table.cpp)
