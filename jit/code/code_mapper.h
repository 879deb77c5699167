// The system calls that code memory needs.
#pragma once

#include <cstddef>

#include "weir/value.h"

namespace weir::detail {

// Protections are PROT_ flags. A failure gives a null address or false, and sets errno.
class CodeMapper {
 public:
  virtual ~CodeMapper() = default;
  // The one that makes the calls. It is never destroyed.
  static CodeMapper& system();

  virtual Address map(std::size_t size_bytes, int protection);
  virtual bool protect(Address start, std::size_t size_bytes, int protection);
  // Puts the pages at `from` in the place of those at `to`, in one step.
  virtual bool move(Address from, Address to, std::size_t size_bytes);
  // Gives pages back to the system. They read as zeros afterwards.
  virtual void discard(Address start, std::size_t size_bytes);
  // Likewise, and makes them one mapping that can only be read.
  virtual void reset(Address start, std::size_t size_bytes);
  virtual void unmap(Address start, std::size_t size_bytes);
  // Makes every thread of the process drop the instructions that it has fetched ahead.
  virtual void synchronize_cores();
};

std::size_t page_bytes();

// Throws an Error that names `call` and errno.
[[noreturn]] void throw_memory_refused(const char* call, std::size_t size_bytes);

// Anonymous pages, for as long as it lives or until they are moved away.
class CodeMapping {
 public:
  // Throws an Error if the system refuses.
  CodeMapping(CodeMapper& mapper, std::size_t size_bytes, int protection);
  CodeMapping(const CodeMapping&) = delete;
  CodeMapping& operator=(const CodeMapping&) = delete;
  ~CodeMapping();

  Address start() const { return start_; }
  bool move_to(Address place);

 private:
  CodeMapper& mapper_;
  std::size_t size_bytes_;
  Address start_;
};

}  // namespace weir::detail
