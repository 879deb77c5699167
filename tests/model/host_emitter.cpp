#include "tests/model/host_emitter.h"

#include <vector>

#include "weir/asmjit.h"
#if defined(WEIR_TEST_XBYAK)
#include "weir/xbyak.h"
#endif

namespace weir::test {

using detail::Op;
using detail::OpCode;

detail::OpFilter drop_card_marks() {
  return [](std::vector<Op>& hot, std::vector<Op>& cold) {
    const auto marks = [](const Op& op) {
      return (op.code == OpCode::kStore && op.bytes == 1) ||
             (op.code == OpCode::kBranchMem && op.name != nullptr &&
              op.name == std::string_view("card not young"));
    };
    std::erase_if(hot, marks);
    std::erase_if(cold, marks);
  };
}

detail::OpFilter drop_satb_logging() {
  return [](std::vector<Op>& hot, std::vector<Op>&) {
    std::erase_if(hot, [](const Op& op) {
      return op.code == OpCode::kBranchMem && op.bytes == 1 &&
             op.mem.displacement == offsetof(detail::ThreadBlock, satb_active);
    });
  };
}

struct HostEmitter::Parts {
  asmjit::CodeHolder holder;
#if defined(__aarch64__)
  asmjit::a64::Assembler assembler;
#else
  asmjit::x86::Assembler assembler;
#endif
#if defined(WEIR_TEST_XBYAK)
  std::unique_ptr<Xbyak::CodeGenerator> generator;
#endif
  std::unique_ptr<Emitter> emitter;
};

HostEmitter::HostEmitter(Heap& heap, const CodeStyle& style)
    : heap_(heap), parts_(std::make_unique<Parts>()) {
  const EmitterOptions options{.thread = reg::kThread,
                               .temps = {reg::kTemps.begin(), reg::kTemps.end()},
                               .force_slow_paths = style.force_slow_paths,
                               .trash_temps = style.trash_temps,
                               .check_facts = style.check_facts};
#if defined(WEIR_TEST_XBYAK)
  if (style.xbyak) {
    parts_->generator = std::make_unique<Xbyak::CodeGenerator>(32 << 10, Xbyak::DontSetProtectRWE);
    parts_->emitter = std::make_unique<XbyakEmitter>(*parts_->generator, heap.config(), options);
  }
#endif
  if (!parts_->emitter) {
    parts_->holder.init(asmjit::Environment::host());
    parts_->holder.attach(&parts_->assembler);
    parts_->emitter = std::make_unique<AsmjitEmitter>(parts_->assembler, heap.config(), options);
  }
  ops().set_filter(style.filter);
}

HostEmitter::~HostEmitter() = default;

Emitter& HostEmitter::gc() { return *parts_->emitter; }

void HostEmitter::begin(std::string_view name) {
  RegSet spills{reg::kThread};
  for (const Reg saved : reg::kSaved) spills.add(saved);
  entry_ = gc().new_label();
  gc().bind(entry_);
  gc().begin_function(name, FrameInfo::with(kLocalBytes, spills));
  ops().move(reg::kThread, reg::kArguments[0]);
  for (std::size_t i = 1; i < reg::kArguments.size(); i++) {
    ops().move(reg::kSaved[i - 1], reg::kArguments[i]);
  }
}

void HostEmitter::return_value(detail::Operand value) {
  ops().move(reg::kResult, value);
  gc().leave();
}

Function HostEmitter::end() {
  gc().end_function();
  return load(entry_);
}

Function HostEmitter::callable(const Stub& stub) { return load(gc().emit_callable(stub)); }

Function HostEmitter::load(Label entry) {
  Code code = gc().finish();
  code.attach(heap_);
  return {std::move(code), gc().offset_of(entry)};
}

}  // namespace weir::test
