add_library(heap_test_support STATIC world.cpp)
weir_target_defaults(heap_test_support)
# Its loops build millions of objects.
target_compile_options(heap_test_support PRIVATE -O1)
target_link_libraries(heap_test_support PUBLIC weir::heap)

weir_add_test(heap LONG_LOOPS
  SOURCES ambiguous_test.cpp bounded_pauses_test.cpp callbacks_test.cpp checks_test.cpp
    collection_test.cpp conservative_stack_test.cpp limits_test.cpp
    low_pause_test.cpp many_roots_test.cpp no_collect_test.cpp pacing_test.cpp ranks_test.cpp
    remembered_test.cpp roots_test.cpp scans_test.cpp tables_by_region_test.cpp types_test.cpp
    weak_promises_test.cpp weak_slices_test.cpp weak_test.cpp
  LIBRARIES heap_test_support)
