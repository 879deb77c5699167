add_subdirectory(config)

add_subdirectory(heap)

add_subdirectory(code)

add_subdirectory(dump)
