#include "bench/classic/types.h"

namespace weir::classic {

Types::Types(Heap& heap)
    : tree{heap.define_type("Tree", {ref("left"), ref("right"), data("depth")})},
      pair{heap.define_type("Pair", {ref("first"), ref("second")})},
      splay{heap.define_type("Splay", {ref("left"), ref("right"), ref("payload"), data("key")})},
      string{heap.define_type("String", {ref("text"), data("hash")})},
      entry{heap.define_type("Entry", {ref("key"), ref("value"), ref("next"), data("hash")})},
      bytes(heap.define_data_array("byte[]", 1)),
      table(heap.array_of(heap.object_type())) {}

}  // namespace weir::classic
