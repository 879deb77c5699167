weir_add_library(config
  decoder.cpp dispatcher.cpp error.cpp hotspot.cpp interpreter_calls.cpp json.cpp json_walker.cpp jvm_printout.cpp
  load.cpp text.cpp validate.cpp vm_config.cpp)
target_link_libraries(weir_config PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
