if(TARGET weir::c)
  weir_add_test(capi SOURCES capi_test.cpp fragment_test.cpp LIBRARIES weir::c)
endif()
