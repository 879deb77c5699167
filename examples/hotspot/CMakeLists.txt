# The native half of the example. `run` compiles the Java half with whichever JDK it finds.
add_executable(weir-hotspot-compiler compiler.cpp java_method.cpp)
weir_target_defaults(weir-hotspot-compiler)
target_link_libraries(weir-hotspot-compiler PRIVATE weir::asmjit)
