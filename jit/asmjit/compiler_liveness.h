// Which virtual registers are live where. asmjit's allocator knows, but does not tell.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "jit/asmjit/compiler_compat.h"
#include "weir/operands.h"

namespace weir::detail {

// The control flow of one function, before register allocation, with a step for each node.
class Liveness {
 public:
  // Where a register is live.
  struct Range {
    // The nodes that it passes through: it is needed after each, and not assigned by it.
    std::vector<const asmjit::BaseNode*> crossed;
    // Whether some path reads it before anything, even the caller, has assigned it.
    bool is_read_unassigned = false;
  };

  Liveness(Isa isa, const asmjit::FuncNode& function);

  // The virtual registers and stack areas that the function mentions, in ascending order.
  std::vector<Reg> registers() const;
  // Counts `node` as a read of `reg`.
  void add_read(Reg reg, const asmjit::BaseNode* node);
  // Takes time in proportion to the length of the range.
  Range range_of(Reg reg);
  bool writes(const asmjit::BaseNode* node, Reg reg) const;
  bool has_label(Label label) const { return step_of_label_.contains(to_asmjit(label).id()); }

 private:
  using StepIndex = std::uint32_t;

  struct Step {
    const asmjit::BaseNode* node = nullptr;
    bool is_fallen_into = false;
    std::vector<StepIndex> jumps_here = {};
    // The last searches that found their register live before and after this step.
    std::uint32_t live_before = 0;
    std::uint32_t live_after = 0;
  };

  // Steps; `writes` and `assigns` are ascending.
  struct Accesses {
    std::vector<StepIndex> reads;
    std::vector<StepIndex> writes;
    std::vector<StepIndex> assigns;  // the writes that leave nothing of the old value
  };

  void link_jumps();
  std::vector<StepIndex> jump_targets(const asmjit::InstNode& jump) const;
  void note_accesses(StepIndex step);
  void note_instruction(StepIndex step, const asmjit::InstNode& instruction);
  void note_reads(StepIndex step, const asmjit::Operand_& operand);
  void note_write(StepIndex step, std::uint32_t id, bool is_whole);

  Isa isa_;
  std::vector<Step> steps_;
  std::unordered_map<const asmjit::BaseNode*, StepIndex> step_of_;
  std::unordered_map<std::uint32_t, StepIndex> step_of_label_;
  std::unordered_map<std::uint32_t, Accesses> accesses_;  // by register id
  std::uint32_t search_ = 0;
};

}  // namespace weir::detail
