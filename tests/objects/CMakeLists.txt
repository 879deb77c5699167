weir_add_test(objects
  SOURCES encodings_test.cpp handles_test.cpp mutator_for_test.cpp shortening_test.cpp
    tails_test.cpp
  LIBRARIES heap_test_support Threads::Threads)
