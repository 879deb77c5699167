#include "tests/model/function_builder.h"

#include <vector>

#include "jit/host/host_emitter.h"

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

FunctionBuilder::FunctionBuilder(Heap& heap, const CodeStyle& style) : heap_(heap) {
  const EmitterOptions options{.thread = reg::kThread,
                               .temps = {reg::kTemps.begin(), reg::kTemps.end()},
                               .force_slow_paths = style.force_slow_paths,
                               .trash_temps = style.trash_temps,
                               .check_facts = style.check_facts};
  using enum detail::Assembler;
  emitter_ = detail::make_host_emitter(style.xbyak && detail::kHasXbyak ? kXbyak : kAsmjit,
                                       heap.config(), options);
  ops().set_filter(style.filter);
}

void FunctionBuilder::begin(std::string_view name) {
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

void FunctionBuilder::return_value(detail::Operand value) {
  ops().move(reg::kResult, value);
  gc().leave();
}

Function FunctionBuilder::end() {
  gc().end_function();
  return load(entry_);
}

Code FunctionBuilder::end_unattached() {
  gc().end_function();
  return gc().finish();
}

Function FunctionBuilder::callable(const Stub& stub) { return load(gc().emit_callable(stub)); }

Function FunctionBuilder::load(Label entry) {
  Code code = gc().finish();
  code.attach(heap_);
  return {std::move(code), gc().offset_of(entry)};
}

}  // namespace weir::test
