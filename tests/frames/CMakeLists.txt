weir_add_test(frames SOURCES code_test.cpp LIBRARIES weir::emit Threads::Threads)
