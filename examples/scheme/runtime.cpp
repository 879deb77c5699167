#include "runtime.h"

#include <algorithm>

#include "program.h"

namespace scheme {
namespace {

weir::HeapOptions with_our_tags(weir::HeapOptions options) {
  options.tags = kCodec;
  return options;
}

// An allocation gives null when the heap is exhausted.
Ref checked(Ref object) {
  if (!object) Runtime::fail_out_of_memory();
  return object;
}

char* bytes_of(Ref string) { return &string.at<char>(weir::kArrayDataOffset); }

}  // namespace

Types::Types(weir::Heap& heap)
    : pair(heap.define_type("Pair", {weir::ref("car"), weir::ref("cdr")})),
      closure(heap.define_ref_array("Closure")),
      vector(heap.define_ref_array("Vector")),
      string(heap.define_data_array("String", 1)),
      car(pair.field("car")),
      cdr(pair.field("cdr")) {}

Runtime::Runtime(weir::HeapOptions options, std::uint64_t stack_bytes)
    : heap_(with_our_tags(std::move(options))),
      mutator_(heap_, "scheme"),
      types_(heap_),
      call_(std::make_unique<Call>()),
      stack_limit_(mutator_.word(kStackLimitWord)) {
  set_stack_limit(weir::Address::of(__builtin_frame_address(0)) - stack_bytes);
  call_roots_ = heap_.add_roots("call", [this](weir::SlotVisitor& roots) {
    roots.visit(slot_of(call_->callee));
    for (std::uint64_t i = 0; i < call_->count; ++i) roots.visit(slot_of(call_->arguments[i]));
  });
}

Value Runtime::cons(Value car, Value cdr) {
  // The allocation may move both halves, so they wait in roots.
  weir::ShadowFrame<2> held(mutator_);
  held[0].set(car);
  held[1].set(cdr);
  const Ref pair = checked(mutator_.allocate(types_.pair));
  mutator_.store(pair, types_.car, held[0].value(), weir::kFresh);
  mutator_.store(pair, types_.cdr, held[1].value(), weir::kFresh);
  return tagged(Tag::kPair, pair);
}

Value Runtime::make_vector(std::uint64_t length, Value fill) {
  weir::HandleScope scope(mutator_);
  const weir::Handle held = scope.hold(fill);
  const Ref vector = checked(mutator_.allocate_array(types_.vector, length));
  mutator_.fill_slots(mutator_.element(vector, 0), length, held.value(), weir::kFresh);
  return tagged(Tag::kVector, vector);
}

Value Runtime::make_string(const std::string& text) {
  const Ref string = checked(mutator_.allocate_array(types_.string, text.size()));
  std::ranges::copy(text, bytes_of(string));
  return tagged(Tag::kString, string);
}

Value Runtime::make_closure(Procedure& procedure) {
  const bool holds_program = procedure.program != nullptr && procedure.program->is_from_eval;
  const std::uint64_t length = 1 + procedure.captures.size() + (holds_program ? 1 : 0);
  const Ref closure = checked(mutator_.allocate_array(types_.closure, length));
  mutator_.store(mutator_.element(closure, 0), procedure.as_value(), weir::kFresh);
  if (holds_program) {
    mutator_.store(mutator_.element(closure, length - 1), procedure.program->as_value(),
                   weir::kFresh);
  }
  return tagged(Tag::kClosure, closure);
}

void Runtime::gather_rest(std::uint64_t first) {
  Value rest = kNil;
  while (call_->count > first) rest = cons(call_->arguments[--call_->count], rest);
  call_->arguments[call_->count++] = rest;
}

bool Runtime::is_coroutine(Value value) const {
  return tag_of(value) == Tag::kClosure && procedure_of(value).is_coroutine;
}

Value Runtime::constant(const Node& node) const {
  if (node.program == nullptr) return node.immediate;
  return mutator_.load(mutator_.element(node.program->object, node.slot));
}

Value Runtime::intern(const std::string& name) {
  const auto [entry, is_new] = symbols_.try_emplace(name, immediate(Tag::kSymbol, symbols_.size()));
  if (is_new) symbol_names_.push_back(name);
  return entry->second;
}

std::string Runtime::text_of(Value value) const {
  if (tag_of(value) == Tag::kSymbol) return symbol_names_[payload_of(value)];
  return {bytes_of(object_of(value)), length(value)};
}

void Runtime::fail_stack_overflow() { throw Failure("stack overflow; --stack raises the limit"); }
void Runtime::fail_out_of_memory() { throw Failure("out of memory; --heap raises the limit"); }

}  // namespace scheme
