// Makes operator new fail on request. Link failing_new.cpp, which replaces it in the whole program.
#pragma once

#include <atomic>
#include <cstdint>

namespace weir::test_support {

// While it lives, allocations fail from the one with the given index, counted from 0.
class FailingNew {
 public:
  enum class Mode { kOnce, kForGood };
  enum class Threads { kThisOne, kAll };

  FailingNew(std::uint64_t index, Mode mode, Threads threads = Threads::kThisOne);
  FailingNew(const FailingNew&) = delete;
  FailingNew& operator=(const FailingNew&) = delete;
  ~FailingNew();

  bool has_failed() const { return count_ > index_; }
  // For operator new.
  bool fails_next();

 private:
  std::uint64_t index_;
  Mode mode_;
  std::atomic<std::uint64_t> count_ = 0;
};

// While it lives, this thread's allocations neither fail nor count.
class SparedNew {
 public:
  SparedNew();
  SparedNew(const SparedNew&) = delete;
  SparedNew& operator=(const SparedNew&) = delete;
  ~SparedNew();
};

}  // namespace weir::test_support
