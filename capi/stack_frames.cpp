// The walk over emitted frames, landing, and deoptimisation. A landing or a longjmp may leave any
// function here that calls back, so none holds what needs a destructor.
#include <type_traits>

#include "capi/bridge.h"
#include "weir/stack_frame.h"

using namespace weir::capi;

namespace weir::capi {
namespace {

struct ShownFrame : weir_stack_frame {
  explicit ShownFrame(const StackFrame& shown)
      : weir_stack_frame{.name = shown.name().data(),
                         .name_bytes = shown.name().size(),
                         .code = shown.code().as<const void>(),
                         .pc = shown.pc().as<const void>(),
                         .sp = shown.sp().as<void>(),
                         .site_word = shown.site_word().value_or(0),
                         .ref_count = shown.ref_count(),
                         .value_count = shown.value_count(),
                         .data_count = shown.data_count(),
                         .is_entered_from_c = shown.is_entered_from_cpp(),
                         .has_landing_pad = shown.has_landing_pad(),
                         .is_redirected = shown.is_redirected()},
        frame(shown) {}

  StackFrame frame;
};
static_assert(std::is_trivially_destructible_v<ShownFrame>);

const StackFrame& stack_frame_of(const weir_stack_frame* shown) {
  return static_cast<const ShownFrame*>(required(shown, "frame"))->frame;
}

[[noreturn]] void refuse_kind(std::uint32_t kind) {
  detail::refuse("the kind ", kind, " is not WEIR_LIVE_REF, WEIR_LIVE_VALUE or WEIR_LIVE_DATA");
}

std::uint64_t listed_word(const StackFrame& frame, std::uint32_t kind, std::size_t index) {
  if (kind == WEIR_LIVE_REF) return frame.ref(index).address().bits();
  if (kind == WEIR_LIVE_VALUE) return frame.value(index).bits();
  if (kind == WEIR_LIVE_DATA) return frame.data(index);
  refuse_kind(kind);
}

Location own_location(weir_location location) {
  if (location.reg == WEIR_INCOMING)
    detail::refuse("an incoming argument must be listed in the stack map, for weir_frame_get");
  if (location.reg < WEIR_INCOMING) detail::refuse("there is no register ", location.reg);
  return from_c(location);
}

DeoptHandler deopt_handler(weir_deopt_handler handler, void* context) {
  if (handler == nullptr) detail::refuse("handler is NULL");
  return [handler, context](const Deoptimization& at) {
    const ShownFrame frame(at.frame);
    const weir_call_result result = handler(context, to_c(at.mutator), &frame,
                                            {at.result.word, at.result.number}, at.is_landing);
    return CallResult{result.word, result.number};
  };
}

}  // namespace
}  // namespace weir::capi

weir_status weir_walk(weir_thread* thread, weir_stack* stack,
                      bool (*visit)(void* context, const weir_stack_frame* frame), void* context) {
  return guarded([&] {
    weir::Mutator& mutator = mutator_of(required(thread, "thread"));
    if (visit == nullptr) weir::detail::refuse("visit is NULL");
    weir::Stack& walked = stack != nullptr ? *from_c(stack) : weir::Stack::current(mutator);
    for (auto frame = weir::StackFrame::newest(mutator, walked); frame; frame = frame->caller()) {
      const ShownFrame shown(*frame);
      if (!visit(context, &shown)) return;
    }
  });
}

weir_status weir_frame_get(const weir_stack_frame* frame, uint32_t kind, size_t index,
                           uint64_t* word) {
  return guarded(
      [&] { *required(word, "word") = listed_word(stack_frame_of(frame), kind, index); });
}

weir_status weir_frame_set(const weir_stack_frame* frame, uint32_t kind, size_t index,
                           uint64_t word) {
  return guarded([&] {
    const weir::StackFrame& known = stack_frame_of(frame);
    if (kind == WEIR_LIVE_REF) return known.set_ref(index, weir::Ref(weir::Address(word)));
    if (kind == WEIR_LIVE_VALUE) return known.set_value(index, weir::Value(word));
    if (kind == WEIR_LIVE_DATA) return known.set_data(index, word);
    refuse_kind(kind);
  });
}

weir_status weir_frame_read(const weir_stack_frame* frame, weir_location location, uint64_t* word) {
  return guarded(
      [&] { *required(word, "word") = stack_frame_of(frame).read(own_location(location)); });
}

weir_status weir_frame_write(const weir_stack_frame* frame, weir_location location, uint64_t word) {
  return guarded([&] { stack_frame_of(frame).write(own_location(location), word); });
}

weir_status weir_land(const weir_stack_frame* frame, uint64_t word) {
  return guarded([&] { stack_frame_of(frame).land(word); });
}

weir_status weir_land_at_nearest_pad(weir_thread* thread, uint64_t word) {
  return guarded([&] { weir::land_at_nearest_pad(mutator_of(required(thread, "thread")), word); });
}

weir_status weir_redirect(const weir_stack_frame* frame, weir_deopt_handler handler,
                          void* context) {
  return guarded([&] { stack_frame_of(frame).redirect(deopt_handler(handler, context)); });
}

weir_status weir_deoptimize(weir_heap* heap, const void* code, weir_deopt_handler handler,
                            void* context, uint64_t* count) {
  return guarded_wait([&] {
    const std::uint64_t redirected =
        weir::deoptimize(required(heap, "heap")->heap, weir::Address::of(required(code, "code")),
                         deopt_handler(handler, context));
    if (count != nullptr) *count = redirected;
  });
}
