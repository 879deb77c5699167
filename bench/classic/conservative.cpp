// The programs, with plain locals that the heap is never told of.
#include "bench/classic/dispatch.h"

namespace weir::classic {
namespace {

template <std::size_t>
struct NoFrame {
  explicit NoFrame(Mutator&) {}
  Ref hold(std::size_t, Ref object) { return object; }
};

}  // namespace

std::uint64_t run_conservative(const Objects& objects, const Job& job) {
  return dispatch<NoFrame>(objects, job);
}

}  // namespace weir::classic
