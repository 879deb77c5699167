weir_add_library(config error.cpp)
target_link_libraries(weir_config PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
