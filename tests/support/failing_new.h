// Makes operator new fail on request. Link failing_new.cpp, which replaces it in the whole program.
#pragma once

#include <cstdint>

namespace weir::test_support {

// While it lives, this thread's allocations fail from the one with the given index, counted from 0.
class FailingNew {
 public:
  enum class Mode { kOnce, kForGood };

  FailingNew(std::uint64_t index, Mode mode);
  FailingNew(const FailingNew&) = delete;
  FailingNew& operator=(const FailingNew&) = delete;
  ~FailingNew();

  bool has_failed() const { return count_ > index_; }
  // For operator new.
  bool fails_next();

 private:
  std::uint64_t index_;
  Mode mode_;
  std::uint64_t count_ = 0;
};

}  // namespace weir::test_support
