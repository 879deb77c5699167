#include "tests/support/failing_new.h"

#include <cstdlib>
#include <new>

namespace weir::test_support {
namespace {

constinit thread_local FailingNew* active_failure = nullptr;

void* allocate_unless_failing(std::size_t size_bytes) {
  if (active_failure != nullptr && active_failure->fails_next()) return nullptr;
  return std::malloc(size_bytes == 0 ? 1 : size_bytes);
}

}  // namespace

FailingNew::FailingNew(std::uint64_t index, Mode mode) : index_(index), mode_(mode) {
  active_failure = this;
}

FailingNew::~FailingNew() { active_failure = nullptr; }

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

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size_bytes*/) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t /*size_bytes*/) noexcept { std::free(memory); }
