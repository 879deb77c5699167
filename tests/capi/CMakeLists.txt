if(TARGET weir::c)
  weir_add_test(capi
    SOURCES boundary_test.cpp capi_test.cpp fragment_test.cpp no_memory_test.cpp
    LIBRARIES weir::c weir_failing_new Threads::Threads)
endif()
