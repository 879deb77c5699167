if(NOT TARGET weir)
  return()
endif()

weir_add_test(cli SOURCES command_test.cpp prove_test.cpp quantity_test.cpp LIBRARIES weir_cli)
add_dependencies(cli_test weir)
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
target_compile_definitions(cli_test PRIVATE
  WEIR_COMMAND="${emulator} '$<TARGET_FILE:weir>'"
  WEIR_HAVE_Z3=$<BOOL:${WEIR_HAVE_Z3}>
  WEIR_FIXTURES="${weir_SOURCE_DIR}/tests/config/fixtures")
