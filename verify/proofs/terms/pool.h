// Where each term exists once. A thread's terms last until it ends.
#pragma once

#include "verify/proofs/terms/term.h"

namespace weir::testing::proofs {

// Neither simplifies.
Term intern(Term::Node node);
inline Term node_of(Term::Op op, int width, Term a, Term b = {}, Term c = {}) {
  return intern({op, width, 0, {a, b, c}});
}

}  // namespace weir::testing::proofs
