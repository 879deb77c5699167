// The programs, with their locals in shadow frames.
#include "bench/classic/dispatch.h"

namespace weir::classic {
namespace {

// Reads and assigns as a Ref does, but lives in a root.
class Rooted {
 public:
  Rooted(Handle handle, Ref object) : handle_(handle) { *this = object; }
  Rooted(const Rooted&) = delete;
  Rooted& operator=(const Rooted&) = delete;

  operator Ref() const { return Ref(Address(handle_.value().bits())); }
  Rooted& operator=(Ref object) {
    handle_.set(Value(object.address().bits()));
    return *this;
  }

 private:
  Handle handle_;
};

template <std::size_t N>
class PreciseFrame {
 public:
  explicit PreciseFrame(Mutator& mutator) : frame_(mutator) {}
  Rooted hold(std::size_t index, Ref object) { return {frame_[index], object}; }

 private:
  ShadowFrame<N> frame_;
};

}  // namespace

std::uint64_t run_precise(const Objects& objects, const Job& job) {
  return dispatch<PreciseFrame>(objects, job);
}

}  // namespace weir::classic
