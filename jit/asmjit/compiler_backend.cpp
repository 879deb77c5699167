// Each ISA's encoder and instruction selection, adapted to a register allocator.
#include <algorithm>

#include "jit/a64/selector.h"
#include "jit/asmjit/compilation.h"
#include "jit/asmjit/x64_encoder.h"
#include "jit/x64/selector.h"

namespace weir::detail {
namespace {

template <class AssemblerEncoder>
class CompilerEncoder : public AssemblerEncoder {
 public:
  explicit CompilerEncoder(Compilation& compilation)
      : AssemblerEncoder(compilation.cc()), compilation_(compilation) {}

  bool has_virtual_registers() const override { return true; }
  Reg new_virtual_register() override { return compilation_.new_register(); }

  // Nothing has an offset until registers are allocated.
  std::optional<std::uint32_t> offset_of(Label label) override {
    compilation_.finalize();
    return AssemblerEncoder::offset_of(label);
  }
  Position position() override {
    const Label label = this->new_label();
    this->bind(label);
    return Position{label.id()};
  }
  std::uint32_t offset_at(Position position) override {
    return offset_of(Label(static_cast<std::uint64_t>(position))).value();
  }
  std::uint32_t seal() override {
    compilation_.finalize();
    return AssemblerEncoder::seal();
  }

 private:
  Compilation& compilation_;
};

template <class Selector>
class CompilerSelector : public Selector {
 public:
  template <class... Arguments>
  explicit CompilerSelector(Compilation& compilation, Arguments&&... arguments)
      : Selector(std::forward<Arguments>(arguments)...), compilation_(compilation) {}

  void lower(std::span<const Op> ops) override {
    if (compilation_.is_expanding()) return Selector::lower(ops);
    for (const Op& op : ops) check_op(op);

    // Runs of ops are lowered together, since selection combines neighbours.
    while (!ops.empty()) {
      const auto special = std::ranges::find_if(ops, is_special);
      Selector::lower({ops.begin(), special});
      if (special == ops.end()) break;
      lower_special(*special);
      ops = {special + 1, ops.end()};
    }
  }

 private:
  void check_op(const Op& op) {
    if (op.code == OpCode::kBind || op.code == OpCode::kMark) return;
    if (op.code == OpCode::kEnterThunk) compilation_.check_in_function(false);
    if (in_thunk_ || op.code == OpCode::kEnterThunk) {
      in_thunk_ = op.code != OpCode::kLeaveThunk;
      return;
    }
    if (op.code >= OpCode::kCall) {
      refuse("frames and calls in a Compiler are made by CompilerEmitter's own functions");
    }
    compilation_.check_in_function(true);
    for (const Reg reg : {op.dst, op.a, op.b.reg, op.mem.base, op.mem.index}) {
      if (reg.is_virtual()) compilation_.check_register(reg);
    }
    if (op.code == OpCode::kSlowCall) compilation_.reserve_at_sp(SiteArea::kBytes);
  }

  static bool is_special(const Op& op) {
    return op.code == OpCode::kTrap || op.code == OpCode::kExchange ||
           op.code == OpCode::kCompareAndSwap;
  }

  void lower_special(const Op& op) {
    if (op.code == OpCode::kTrap) return lower_trap(op);
    compilation_.isa() == Isa::kX64 ? lower_x64_atomic(op) : lower_a64_atomic(op);
  }

  // The allocator would take a trap to fall into whatever follows it.
  void lower_trap(const Op& trap) {
    const Label self = this->encoder().new_label();
    Selector::lower(std::array{Op{.code = OpCode::kBind, .label = self}, trap,
                               Op{.code = OpCode::kJump, .label = self}});
  }

  // asmjit takes cmpxchg only to read its accumulator, so it would go on trusting a spilled copy.
  void lower_x64_atomic(const Op& op) {
    Selector::lower({&op, 1});
    if (op.code != OpCode::kCompareAndSwap) return;
    const asmjit::x86::Gp result = asmjit::x86::gpq(op.dst.id());
    check(compilation_.cc().emit(asmjit::x86::Inst::kIdLea, result, asmjit::x86::ptr(result)));
  }

  void lower_a64_atomic(Op op) {
    const Op address{.code = OpCode::kAddress, .dst = compilation_.new_register(), .mem = op.mem};
    Selector::lower({&address, 1});
    op.mem = {address.dst};
    compilation_.add_atomic_placeholder(op);
  }

  Compilation& compilation_;
  bool in_thunk_ = false;
};

}  // namespace

std::unique_ptr<Backend> Compilation::make_backend(const EmitterOptions& options) {
  if (options.thread.is_valid() || !options.temps.empty()) {
    refuse("a CompilerEmitter takes its thread from each function, and makes its own temporaries");
  }
  if (isa_ == Isa::kX64) {
    return std::make_unique<CompilerSelector<x64::Selector<x64::Encoder>>>(
        *this, std::make_unique<CompilerEncoder<AsmjitX64Encoder>>(*this));
  }
  return std::make_unique<CompilerSelector<a64::Selector>>(
      *this, std::make_unique<CompilerEncoder<AsmjitA64Encoder>>(*this), options.far_branches);
}

}  // namespace weir::detail
