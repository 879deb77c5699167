// Compiles textual IR for a heap, with no header of LLVM's. Link weir_test_jit.
//
// In a cross build, a process of the build machine does the compiling and linking: see
// cross_compiler.cpp. The code then runs here, against the real heap, as it does otherwise.
//
// In the environment, WEIR_TEST_LLVM_OPTIONS gives LLVM's process-wide options, and
// WEIR_TEST_PRINT_IR prints each lowered module.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "weir/heap.h"
#include "weir/llvm.h"

namespace weir::test {

enum class OptLevel : std::uint8_t {
  kO0,
  kO2,
  kLowered,  // the text is compiled as it stands
};

// A module that has been added.
enum class Unit : std::uint32_t {};

// All that goes into compiling a module.
struct Source {
  std::string text;
  OptLevel level = OptLevel::kO2;
  std::map<std::string, TypeInfo> types = {};
  ir::LowerOptions lower_options = {};
};

// Each function throws an Error with LLVM's message or Weir's. It is for one thread at a time.
class Jit {
 public:
  explicit Jit(Heap& heap);
  ~Jit();

  // For all modules that are added afterwards. The C and C++ libraries' functions are there too.
  void define(std::string_view name, Address address);
  void define_type(std::string_view name, const TypeInfo& type) {
    types_[std::string(name)] = type;
  }
  ir::LowerOptions lower_options;

  // Parses, prepares, optimises and lowers.
  Unit add(std::string_view text, OptLevel level = OptLevel::kO2) {
    return add(Source{std::string(text), level, types_, lower_options});
  }
  // Compiles and links the symbol's module, if that has not been done.
  Address find(std::string_view name);
  void remove(Unit unit);

 private:
  class Impl;

  Unit add(const Source& source);

  std::map<std::string, TypeInfo> types_;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::test
