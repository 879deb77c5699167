weir_add_test(heap
  SOURCES callbacks_test.cpp checks_test.cpp
    collection_test.cpp limits_test.cpp low_pause_test.cpp remembered_test.cpp roots_test.cpp
    scans_test.cpp types_test.cpp weak_test.cpp world.cpp
  LIBRARIES weir::heap)
# Its loops build millions of objects.
set_source_files_properties(world.cpp PROPERTIES COMPILE_OPTIONS -O1)
