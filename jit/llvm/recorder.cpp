#include "jit/llvm/recorder.h"

#include <limits>
#include <utility>

#include "stubs/builder.h"

namespace weir::ir {
namespace {

// LLVM chooses the registers and the addressing modes.
constexpr detail::Target unconstrained_target(Isa isa) {
  detail::Target target{detail::traits_of(isa)};
  target.min_displacement = std::numeric_limits<std::int32_t>::min();
  target.max_displacement = std::numeric_limits<std::int32_t>::max();
  return target;
}
constexpr detail::Target kUnconstrainedX64 = unconstrained_target(Isa::kX64);
constexpr detail::Target kUnconstrainedA64 = unconstrained_target(Isa::kA64);

[[noreturn]] void fail_for_bytes() { detail::fatal("a Recorder was asked for machine code"); }

// Numbers labels and registers, which is all that a recipe asks of an encoder.
class Numbering : public detail::Encoder {
 public:
  Label new_label() override { return Label(next_label_++); }
  bool has_virtual_registers() const override { return true; }
  Reg new_virtual_register() override { return Reg(next_register_++); }

  void bind(Label) override { fail_for_bytes(); }
  std::optional<std::uint32_t> offset_of(Label) override { fail_for_bytes(); }
  void embed(std::span<const std::uint8_t>) override { fail_for_bytes(); }
  void align(std::uint32_t) override { fail_for_bytes(); }
  detail::Position position() override { fail_for_bytes(); }
  std::uint32_t offset_at(detail::Position) override { fail_for_bytes(); }
  std::uint32_t seal() override { fail_for_bytes(); }
  void copy_to(std::span<std::uint8_t>, Address) override { fail_for_bytes(); }
  std::unique_ptr<Emitter> new_emitter(const VmConfig&) override { fail_for_bytes(); }

 private:
  std::uint64_t next_label_ = 0;
  std::uint32_t next_register_ = Recorder::kInputs.back().id() + 1;
};

// The Recorder's filter has taken every op before it could come here.
class NoSelection final : private Numbering, public detail::Backend {
 public:
  explicit NoSelection(Isa isa)
      : Backend(isa == Isa::kX64 ? kUnconstrainedX64 : kUnconstrainedA64, *this) {}

  void lower(std::span<const detail::Op> ops) override {
    if (!ops.empty()) fail_for_bytes();
  }
  bool needs_scratch(const detail::Op&) const override { return false; }
  std::int32_t site_bytes() const override { fail_for_bytes(); }
  void grow_stack(std::int32_t) override { fail_for_bytes(); }
};

}  // namespace

Recorder::Recorder(Isa isa, const VmConfig& config, EmitterOptions options)
    : Emitter(std::make_unique<NoSelection>(isa), config, std::move(options)) {
  use_registers(kThread, {});
  builder().set_filter([this](std::vector<detail::Op>& hot, std::vector<detail::Op>& cold) {
    recorded_ = {std::exchange(hot, {}), std::exchange(cold, {})};
  });
}

RecordedOps Recorder::record(const char* name, const std::function<void()>& recipes) {
  builder().operation(name, recipes);
  return std::move(recorded_);
}

}  // namespace weir::ir
