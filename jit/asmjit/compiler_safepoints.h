// Stack maps for a function whose registers are allocated by asmjit.
//
// The allocator keeps references where no collector could find them. So around each call that may
// collect, the live ones are stored to an area of the frame and loaded back. To the allocator that
// is a use and a new value; the stack map lists only words of that area. Data, copies of the Thread
// and a landing's flag make the same trip.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "jit/asmjit/compiler_liveness.h"
#include "stubs/builder.h"

namespace weir::detail {

// What CompilerEmitter's holds_ functions have said, by register id.
struct Declaration {
  SlotKind kind = SlotKind::kRaw;
  Reg base;  // valid for a derived pointer

  bool operator==(const Declaration&) const = default;
};
using Declarations = std::unordered_map<std::uint32_t, Declaration>;

// The registers of a map, each once, in the order of their words in the area.
std::vector<Reg> saved_registers(const StackMap& map);

class CompiledSafepoints {
 public:
  // Before allocation: completes the builder's stack maps from `first_map` on, which list virtual
  // registers, and adds the stores and loads to `function`.
  CompiledSafepoints(asmjit::BaseCompiler& cc, Builder& builder, asmjit::FuncNode& function,
                     Liveness& liveness, const Declarations& declarations, std::size_t first_map);

  // After allocation: gives the maps their return addresses and stack offsets.
  void resolve();

 private:
  struct Site {
    std::size_t map_index;
    asmjit::BaseNode* call;
    asmjit::LabelNode* return_label;
  };

  StackMap& map_of(const Site& site) { return builder_.code_map().stack_maps[site.map_index]; }
  void find_sites(std::size_t first_map);
  void add_thread();
  void add_declared(asmjit::FuncNode& function, Liveness& liveness,
                    const Declarations& declarations);
  void save_around(const Site& site, const asmjit::BaseMem& area);

  asmjit::BaseCompiler& cc_;
  Builder& builder_;
  std::vector<Site> sites_;
  Reg area_;  // the stack area's id; not valid if no site has anything live
};

}  // namespace weir::detail
