// Executable memory that is never writable.
#pragma once

#include <cstddef>
#include <memory>

#include "weir/code.h"
#include "weir/value.h"

namespace weir::detail {

// The system calls that code memory needs. Protections are PROT_ flags. A failure gives a null
// address or false, and sets errno.
class CodeMapper {
 public:
  virtual ~CodeMapper() = default;

  virtual Address map(std::size_t size_bytes, int protection);
  virtual bool protect(Address start, std::size_t size_bytes, int protection);
  // Puts the pages at `from` in the place of those at `to`, in one step.
  virtual bool move(Address from, Address to, std::size_t size_bytes);
  virtual void unmap(Address start, std::size_t size_bytes);
};

// A copy of some code. Small copies share a page, which goes back to the system with the last of
// them.
class CodeMemory {
 public:
  static constexpr std::size_t kAlignment = 64;
  // At least this much follows each copy. Where it has no unwind data, libgcc reads the nine bytes
  // at the pc, to see whether they return from a signal.
  static constexpr std::size_t kPaddingBytes = 8;

  // A null `mapper` is the system. Throws an Error if it refuses.
  CodeMemory(std::size_t size_bytes, const Code::Writer& write, CodeMapper* mapper);
  // Memory that someone else owns.
  explicit CodeMemory(Address start) : start_(start) {}

  Address start() const { return start_; }
  bool is_padded() const { return pages_ != nullptr; }

 private:
  class Pages;
  class OpenPages;

  std::shared_ptr<Pages> pages_;
  Address start_;
};

}  // namespace weir::detail
