find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME Lint.Layers COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/layers_test.py)
set_tests_properties(Lint.Layers PROPERTIES
  LABELS lint ENVIRONMENT PYTHONPATH=${weir_SOURCE_DIR}/scripts)
