// Executable memory in chunks, each of which many blocks of code share. So do they share its kernel
// mapping, its registration with libgcc, and a few object files for gdb.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "jit/code/code_pages.h"
#include "jit/code/symbols.h"
#include "jit/code/unwind_table.h"

namespace weir::detail {

// Any thread may call any function.
class CodePool {
 public:
  // At least this much follows each block. Where it has no unwind data, libgcc reads the nine bytes
  // at the pc, to see whether they return from a signal.
  static constexpr std::size_t kPaddingBytes = 8;

  // Chunks come from the system one by one, wherever it puts them.
  CodePool(CodeMapper& mapper, bool groups_frames);
  // They lie in one range of `max_bytes`, which is whole pages.
  CodePool(CodeMapper& mapper, std::size_t max_bytes);
  ~CodePool();

  // The pool for code outside any CodeSpace. A program may register unwind data of its own for
  // code that has none, and libgcc cannot find a group's data past that. So such code lies apart.
  static std::shared_ptr<CodePool> common(CodeMapper& mapper, bool has_all_unwind_data);

  bool is_space() const { return reservation_.has_value(); }
  std::size_t used_bytes() const;

  // These throw an Error if the system refuses or the range is full, and then change nothing.
  CodeSpan take(std::size_t size_bytes);
  void fill(CodeSpan block, std::span<const std::uint8_t> bytes);
  void rewrite(CodeSpan part, const CodePages::Edit& edit);
  // Tells gdb and the unwinders.
  void describe(CodeSpan block, std::span<const CodeSymbol> symbols, UnwindTable frames);
  // Undoes all of those.
  void give_back(CodeSpan block) noexcept;

 private:
  struct Chunk;
  struct Reservation {
    Reservation(CodeMapper& mapper, std::size_t size_bytes);

    CodeMapping mapping;
    RunMap pages;
  };

  Chunk& chunk_at(Address address) const;
  std::optional<CodeSpan> take_in(Chunk& chunk, Address from, std::size_t size_bytes);
  std::optional<CodeSpan> take_in_any(std::size_t size_bytes, std::size_t least_free_quarters);
  std::optional<CodeSpan> take_in_new_chunk(std::size_t size_bytes);
  std::size_t count_used_bytes() const;
  void open(Chunk& chunk) noexcept;
  void drop(Chunk& chunk) noexcept;
  void drop_open_if_empty() noexcept;

  CodeMapper& mapper_;
  bool groups_frames_;
  std::size_t chunk_bytes_;
  std::optional<Reservation> reservation_;
  std::map<Address, std::unique_ptr<Chunk>> chunks_;  // by start; only open_ may be empty
  // Blocks are taken in ascending order from one chunk, so that few pages and tables change.
  Chunk* open_ = nullptr;
  Address cursor_;
};

}  // namespace weir::detail
