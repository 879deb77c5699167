#include "testing/equivalence.h"
namespace weir::testing {
const char* equivalence_of(const Mutation&, const std::vector<detail::Op>&, const Specimen&,
                           const VmSpec&) {
  return nullptr;
}
}  // namespace weir::testing
