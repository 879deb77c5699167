weir_add_test(space SOURCES ahead_test.cpp fill_test.cpp pressure_test.cpp shrinking_test.cpp LIBRARIES heap_test_support)
# Its loops build millions of objects.
target_compile_options(space_test PRIVATE -O1)
