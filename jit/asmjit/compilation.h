// The life of a Compiler's code: functions are added one by one, and then asmjit allocates their
// registers, and Weir completes what had to wait for that.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "jit/asmjit/compiler_safepoints.h"

namespace weir::detail {

class Compilation {
 public:
  explicit Compilation(asmjit::BaseCompiler& compiler);

  // The usual instruction selection, over virtual registers. See compiler_backend.cpp.
  std::unique_ptr<Backend> make_backend(const EmitterOptions& options);
  // Must follow, with the builder that owns that back end.
  void attach(Builder& builder) { builder_ = &builder; }

  asmjit::BaseCompiler& cc() const { return cc_; }
  Isa isa() const { return isa_; }
  Reg new_register();
  // Refuses anything but one of the compiler's 64-bit general registers.
  void check_register(Reg reg) const;
  // How a call passes `reg`: as kUInt64, kFloat32 or kFloat64. Refuses any other register.
  asmjit::TypeId passed_type(Reg reg) const;
  void declare(Reg reg, const Declaration& declaration);

  // ---- The open function

  bool in_function() const { return open_.has_value(); }
  // Refuses unless a function is open and `expected`, or none is and it is not.
  void check_in_function(bool expected) const;
  // Takes over the compiler's current function.
  void begin_function(std::string_view name, Reg thread);
  void end_function();
  // Makes room at sp for a SiteArea, or for a call's arguments.
  void reserve_at_sp(std::uint32_t bytes);
  // Of the arguments that it receives on the stack.
  std::uint32_t incoming_bytes() const;
  void add_tail_call(asmjit::InvokeNode& call) { open_->tail_calls.push_back(&call); }
  void add_landing_pad(Label pad) { open_->landing_pads.push_back(pad); }

  // An AArch64 atomic update is a loop that any spill inside could keep from ever ending. So the
  // allocator sees one instruction with all its registers, and the loop replaces that afterwards.
  // The op's address is a bare register.
  void add_atomic_placeholder(const Op& op);
  bool is_expanding() const { return expansion_scratch_.is_valid(); }

  // ---- Finishing

  // Runs the compiler's passes and fills its CodeHolder, unless that has been done.
  void finalize();

 private:
  enum class Stage : std::uint8_t { kBuilding, kFailed, kFinalized };

  struct Function {
    asmjit::FuncNode* node = nullptr;
    // In the builder's CodeMap.
    std::size_t first_map = 0;
    std::size_t first_range = 0;
    std::size_t end_range = 0;
    std::vector<asmjit::InvokeNode*> tail_calls = {};
    std::vector<Label> landing_pads = {};
    std::optional<CompiledSafepoints> safepoints = {};
  };

  struct AtomicUpdate {
    Op op;
    asmjit::InstNode* placeholder;
  };

  void check_listed(const StackMap& map) const;
  void complete(Function& function);
  void expand(const AtomicUpdate& update);
  void note_watched_uses();
  void serialize();

  asmjit::BaseCompiler& cc_;
  Isa isa_;
  Builder* builder_ = nullptr;
  Stage stage_ = Stage::kBuilding;
  Declarations declarations_;
  std::optional<Function> open_;
  std::vector<Function> functions_;
  std::vector<AtomicUpdate> atomic_updates_;
  Reg expansion_scratch_;  // what new_register() gives while a placeholder is expanded
};

}  // namespace weir::detail
