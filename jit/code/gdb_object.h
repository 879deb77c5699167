// Tells gdb the names and frames of emitted code.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jit/code/symbols.h"
#include "jit/code/unwind_table.h"

namespace weir::detail {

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

// An object file in memory for some neighbouring blocks of code, known to gdb while it has any.
// Used under the loader's lock.
class GdbObject {
 public:
  GdbObject() = default;
  GdbObject(const GdbObject&) = delete;
  GdbObject& operator=(const GdbObject&) = delete;
  ~GdbObject();

  // Adds a block. Its `symbols` are ascending and cover it.
  void add(std::span<const CodeSymbol> symbols, const UnwindTable& table);
  // Removes the block that begins at `start`, if there is one.
  void remove(Address start) noexcept;

 private:
  // How many bytes a block has in each of the file's three tables, or where they begin.
  struct Extents {
    std::uint32_t symbols = 0;
    std::uint32_t frames = 0;
    std::uint32_t names = 0;
  };

  Extents table_offsets() const;
  void publish();
  void withdraw();

  std::vector<std::uint8_t> elf_;
  std::vector<Extents> blocks_;  // in the order of the tables
  Extents total_;
  GdbListNode node_;
};

}  // namespace weir::detail
