// Names for emitted code, in gdb and in perf.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "weir/code_info.h"
#include "weir/value.h"

namespace weir::detail {

struct CodeSymbol {
  std::string_view name;
  Address start;
  std::uint32_t size_bytes = 0;
};

// One for each range, and "weir_code" for what lies outside them. They borrow names from `info`.
std::vector<CodeSymbol> symbols_of(Address start, const CodeInfo& info);

// Appends to /tmp/perf-PID.map. Throws an Error if the file cannot be written.
void add_to_perf_map(std::span<const CodeSymbol> symbols);

// The list that gdb reads. These three layouts are fixed by gdb's JIT interface.
struct GdbListNode {
  GdbListNode* next = nullptr;
  GdbListNode* previous = nullptr;
  const std::uint8_t* object_file = nullptr;
  std::uint64_t size_bytes = 0;
};

enum class GdbAction : std::uint32_t { kNone, kRegister, kUnregister };

struct GdbList {
  std::uint32_t version = 1;
  GdbAction action = GdbAction::kNone;
  GdbListNode* subject = nullptr;
  GdbListNode* first = nullptr;
};

// An object file in memory with names and unwind data, known to gdb while it lives.
class GdbObject {
 public:
  // `symbols` are ascending, and not empty.
  GdbObject(std::span<const CodeSymbol> symbols, std::span<const std::uint8_t> eh_frame);
  GdbObject(const GdbObject&) = delete;
  GdbObject& operator=(const GdbObject&) = delete;
  ~GdbObject();

 private:
  std::vector<std::uint8_t> elf_;
  GdbListNode node_;
};

}  // namespace weir::detail
