// What stands behind a Code: its memory, and everyone's knowledge of it.
#pragma once

#include <memory>
#include <optional>

#include "jit/code/code_pool.h"
#include "jit/code/links.h"
#include "weir/code.h"

namespace weir::detail {

// A program may have hundreds of thousands, so what few of them need is kept apart.
class LoadedCode {
 public:
  LoadedCode(const std::shared_ptr<CodePool>& pool, CodeInfo info, const Code::Writer& write,
             const CodeOptions& options);
  // In memory that someone else owns.
  LoadedCode(Address start, CodeInfo info, const CodeOptions& options);
  LoadedCode(const LoadedCode&) = delete;
  LoadedCode& operator=(const LoadedCode&) = delete;
  ~LoadedCode();

  Address start() const { return memory_.block.start; }
  // Null once code in a CodeSpace is attached.
  const CodeInfo* info() const;

  void make_room_to_keep();
  void keep(Registration registration) noexcept;

  void patch(SiteId id, std::uint64_t value);

 private:
  struct Memory {
    Memory(std::shared_ptr<CodePool> from, CodeSpan taken) : pool(std::move(from)), block(taken) {}
    Memory(const Memory&) = delete;
    Memory& operator=(const Memory&) = delete;
    ~Memory() {
      if (pool) pool->give_back(block);
    }

    std::shared_ptr<CodePool> pool;  // null for adopted code
    CodeSpan block;
  };
  struct Extras;

  void finish_loading(CodeInfo info, const CodeOptions& options);

  // They go in reverse order: everyone forgets the code before its memory can be used again.
  Memory memory_;
  std::unique_ptr<Extras> extras_;  // null if code in a CodeSpace needs none of them
  std::optional<Registration> registration_;
};

// Changes a site of the code at `start`, which `pool` holds.
void patch_site(CodePool& pool, Address start, const CodeLinks::Site& site, std::uint64_t value);

}  // namespace weir::detail
