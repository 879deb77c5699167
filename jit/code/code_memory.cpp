// Code is written to fresh pages, which then become executable for good. To add to a page that
// other threads may be running, a longer copy of it is made the same way and moved into its place.
//
// A second, writable mapping would save the copy. But it would leave all code open to stray writes,
// a forked child would share it, and qemu would go on running what it had translated before.
#include "jit/code/code_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "jit/code/loader_lock.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

std::size_t page_bytes() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

std::size_t round_up_to(std::size_t size, std::size_t unit) {
  return (size + unit - 1) & ~(unit - 1);
}

void flush_instruction_cache(Address start, std::size_t size_bytes) {
  __builtin___clear_cache(start.as<char>(), start.as<char>() + size_bytes);
}

[[noreturn]] void throw_memory_refused(const char* call, std::size_t size_bytes) {
  const std::string reason = std::generic_category().message(errno);
  throw Error(concat("the system refused ", size_bytes, " bytes of executable memory (", call, ": ",
                     reason, ")"),
              Error::Kind::kSystem);
}

}  // namespace

Address CodeMapper::map(std::size_t size_bytes, int protection) {
  void* start = mmap(nullptr, size_bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? Address() : Address::of(start);
}

bool CodeMapper::protect(Address start, std::size_t size_bytes, int protection) {
  return mprotect(start.as<void>(), size_bytes, protection) == 0;
}

bool CodeMapper::move(Address from, Address to, std::size_t size_bytes) {
  return mremap(from.as<void>(), size_bytes, size_bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
                to.as<void>()) != MAP_FAILED;
}

void CodeMapper::unmap(Address start, std::size_t size_bytes) {
  munmap(start.as<void>(), size_bytes);
}

// One mapping, filled from its start.
class CodeMemory::Pages {
 public:
  Pages(std::size_t size_bytes, CodeMapper* mapper)
      : mapper_(mapper != nullptr ? *mapper : system_),
        size_bytes_(round_up_to(size_bytes, page_bytes())),
        start_(mapper_.map(size_bytes_, PROT_READ | PROT_WRITE)) {
    if (!start_) throw_memory_refused("mmap", size_bytes_);
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() {
    if (start_) mapper_.unmap(start_, size_bytes_);
  }

  Address start() const { return start_; }
  Address top() const { return start_ + used_bytes_; }

  bool can_grow(std::size_t size_bytes, CodeMapper* mapper) {
    const bool fits = &mapper_ == (mapper != nullptr ? mapper : &system_) &&
                      size_bytes_ == page_bytes() && size_bytes <= size_bytes_ - used_bytes_;
    // Code is written for its final address, so a sandbox that forbids moves must be found first.
    if (fits && !moves_work_) {
      Pages from(size_bytes_, mapper);
      moves_work_ = Pages(size_bytes_, mapper).replace_with(from);
    }
    return fits && moves_work_;
  }

  // These two are for pages that are not sealed yet.
  void copy_from(const Pages& other) {
    std::memcpy(start_.as<void>(), other.start_.as<void>(), other.used_bytes_);
    used_bytes_ = other.used_bytes_;
  }
  std::span<std::uint8_t> take(std::size_t size_bytes) {
    const std::span bytes(top().as<std::uint8_t>(), size_bytes);
    used_bytes_ = round_up_to(used_bytes_ + size_bytes + kPaddingBytes, kAlignment);
    return bytes;
  }

  void seal() {
    if (!mapper_.protect(start_, size_bytes_, PROT_READ | PROT_EXEC)) {
      throw_memory_refused("mprotect", size_bytes_);
    }
    flush_instruction_cache(start_, used_bytes_);
  }

  // Takes over the memory of `longer`, a sealed copy of this page with more at its end.
  bool replace_with(Pages& longer) {
    if (!mapper_.move(longer.start_, start_, size_bytes_)) return false;
    longer.start_ = {};
    used_bytes_ = longer.used_bytes_;
    flush_instruction_cache(start_, used_bytes_);
    return true;
  }

 private:
  CodeMapper system_;
  CodeMapper& mapper_;
  std::size_t size_bytes_;
  std::size_t used_bytes_ = 0;
  Address start_;
  bool moves_work_ = false;
};

// Pages that may have room. A thread takes one out while it adds to it, and so needs no lock then.
// A page for each thread would need a thread_local with a destructor, and glibc aborts if it has no
// memory to register that.
class CodeMemory::OpenPages {
 public:
  // Null if there is none.
  static std::shared_ptr<Pages> take() {
    const auto lock = lock_loader();
    for (std::weak_ptr<Pages>& place : places_.all) {
      if (std::shared_ptr<Pages> pages = std::exchange(place, {}).lock()) return pages;
    }
    return nullptr;
  }

  static void put(const std::shared_ptr<Pages>& pages) {
    const auto lock = lock_loader();
    const auto place = std::ranges::find_if(places_.all, &std::weak_ptr<Pages>::expired);
    if (place != places_.all.end()) *place = pages;
  }

 private:
  // If more threads than this load code at one moment, some pages stay partly empty.
  static constexpr std::size_t kCount = 64;

  // Never destroyed, since a thread may load code while the process exits.
  union Places {
    constexpr Places() : all() {}
    ~Places() {}  // NOLINT(modernize-use-equals-default): that would be deleted
    std::array<std::weak_ptr<Pages>, kCount> all;
  };
  static Places places_;
};

constinit CodeMemory::OpenPages::Places CodeMemory::OpenPages::places_;

CodeMemory::CodeMemory(std::size_t size_bytes, const Code::Writer& write, CodeMapper* mapper) {
  std::shared_ptr<Pages> shared = OpenPages::take();
  if (shared && !shared->can_grow(size_bytes + kPaddingBytes, mapper)) shared.reset();

  const auto fresh = std::make_shared<Pages>(size_bytes + kPaddingBytes, mapper);
  pages_ = shared ? shared : fresh;
  start_ = pages_->top();
  if (shared) fresh->copy_from(*shared);
  write(fresh->take(size_bytes), start_);
  fresh->seal();
  if (shared && !shared->replace_with(*fresh)) throw_memory_refused("mremap", size_bytes);
  OpenPages::put(pages_);
}

}  // namespace weir::detail
