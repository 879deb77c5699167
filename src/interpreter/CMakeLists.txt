target_sources(weir_config PRIVATE slow_paths.cpp)
