#include "tests/support/failing_new.h"

#include <cstdlib>
#include <mutex>
#include <new>

namespace weir::test_support {
namespace {

constinit thread_local FailingNew* own_failure = nullptr;
constinit thread_local int spared_depth = 0;
// The lock keeps it alive while a thread asks it. It is taken only while there is one.
constinit std::atomic<FailingNew*> shared_failure = nullptr;
constinit std::mutex shared_failure_mutex;

bool must_fail() {
  if (spared_depth != 0) return false;
  if (own_failure != nullptr) return own_failure->fails_next();
  if (shared_failure == nullptr) return false;
  const std::scoped_lock lock(shared_failure_mutex);
  FailingNew* const failure = shared_failure;
  return failure != nullptr && failure->fails_next();
}

void* allocate_unless_failing(std::size_t size_bytes) {
  return must_fail() ? nullptr : std::malloc(size_bytes == 0 ? 1 : size_bytes);
}

}  // namespace

FailingNew::FailingNew(std::uint64_t index, Mode mode, Threads threads)
    : index_(index), mode_(mode) {
  if (threads == Threads::kAll) {
    shared_failure = this;
  } else {
    own_failure = this;
  }
}

FailingNew::~FailingNew() {
  own_failure = nullptr;
  const std::scoped_lock lock(shared_failure_mutex);
  if (shared_failure == this) shared_failure = nullptr;
}

SparedNew::SparedNew() { ++spared_depth; }
SparedNew::~SparedNew() { --spared_depth; }

bool FailingNew::fails_next() {
  const std::uint64_t index = count_++;
  return mode_ == Mode::kOnce ? index == index_ : index >= index_;
}

}  // namespace weir::test_support

// A sanitizer has its own of each form, so none may be left to call another by default.
void* operator new(std::size_t size_bytes, const std::nothrow_t& /*tag*/) noexcept {
  return weir::test_support::allocate_unless_failing(size_bytes);
}
void* operator new(std::size_t size_bytes) {
  if (void* const memory = weir::test_support::allocate_unless_failing(size_bytes)) return memory;
  throw std::bad_alloc();
}
void* operator new[](std::size_t size_bytes, const std::nothrow_t& tag) noexcept {
  return operator new(size_bytes, tag);
}
void* operator new[](std::size_t size_bytes) { return operator new(size_bytes); }
void* operator new(std::size_t size_bytes, std::align_val_t alignment) {
  void* memory = nullptr;
  if (weir::test_support::must_fail() ||
      posix_memalign(&memory, static_cast<std::size_t>(alignment), size_bytes) != 0) {
    throw std::bad_alloc();
  }
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size_bytes*/) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t /*size_bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size_bytes*/,
                     std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
