target_sources(weir_heap PRIVATE code_registry.cpp enter.cpp stack_roots.cpp)
