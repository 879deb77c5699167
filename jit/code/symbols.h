// Names for emitted code, in gdb and in perf.
#pragma once

#include <cstdint>
#include <span>
#include <string>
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

// Lines in /tmp/perf-PID.map. The first that a forked child makes also writes those that it
// inherited, and that still live, to the child's file.
class PerfLines {
 public:
  // Throws an Error if the file cannot be written.
  explicit PerfLines(std::span<const CodeSymbol> symbols);
  PerfLines(const PerfLines&) = delete;
  PerfLines& operator=(const PerfLines&) = delete;
  ~PerfLines();

 private:
  std::string text_;
  PerfLines* older_ = nullptr;
  PerfLines* newer_ = nullptr;
};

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
