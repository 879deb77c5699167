weir_add_test(config
  SOURCES hotspot_test.cpp json_test.cpp json_walker_test.cpp validation_test.cpp
  LIBRARIES weir::config)
target_compile_definitions(config_test PRIVATE WEIR_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
