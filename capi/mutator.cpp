// Threads: attaching, safepoints, interrupts and calls.
#include <array>

#include "capi/bridge.h"

using namespace weir::capi;

weir_status weir_attach(weir_heap* heap, const char* name, weir_thread** thread) {
  return guarded_wait([&] {
    weir_thread*& result = output(thread, "thread");
    result = to_c(*new weir::Mutator(required(heap, "heap")->heap, name != nullptr ? name : ""));
  });
}

void weir_detach(weir_thread* thread) {
  const Uncancellable uncancellable;
  if (thread != nullptr) infallible(__func__, [&] { delete &mutator_of(thread); });
}

weir_heap* weir_thread_heap(weir_thread* thread) {
  return reinterpret_cast<weir_heap*>(&mutator_of(thread).heap());
}

const char* weir_thread_name(weir_thread* thread) { return mutator_of(thread).name().c_str(); }

void weir_park(weir_thread* thread) {
  infallible(__func__, [&] { mutator_of(thread).park(); });
}

void weir_unpark(weir_thread* thread) {
  const Uncancellable uncancellable;
  infallible(__func__, [&] { mutator_of(thread).unpark(); });
}

void weir_poll(weir_thread* thread) {
  infallible(__func__, [&] {
    const weir::Mutator& mutator = mutator_of(thread);
    if (mutator.block().poll.load(std::memory_order_relaxed) == 0) return;
    const Uncancellable uncancellable;
    mutator.poll();
  });
}

void weir_forbid_collection(weir_thread* thread) {
  infallible(__func__, [&] { mutator_of(thread).forbid_collection(); });
}

weir_status weir_allow_collection(weir_thread* thread) {
  return guarded([&] { mutator_of(required(thread, "thread")).allow_collection(); });
}

weir_status weir_thread_word_offset(uint32_t index, int32_t* offset) {
  return guarded([&] { *required(offset, "offset") = weir::Mutator::word_offset(index); });
}

weir_status weir_interrupt(weir_thread* thread,
                           void (*callback)(void* context, weir_thread* thread), void* context) {
  return guarded([&] {
    if (callback == nullptr) weir::detail::refuse("callback is NULL");
    mutator_of(required(thread, "thread")).interrupt([=](weir::Mutator&) {
      callback(context, thread);
    });
  });
}

weir_status weir_call(weir_thread* thread, const void* function, const uint64_t* arguments,
                      size_t count, uint64_t* result) {
  return guarded([&] {
    std::array<std::uint64_t, 6> words{};
    if (count > words.size())
      weir::detail::refuse("count is ", count, ", but at most 6 can be passed");
    std::ranges::copy(list(arguments, count, "arguments"), words.begin());
    const std::uint64_t word =
        mutator_of(required(thread, "thread"))
            .call(weir::Address::of(required(function, "function")), words[0], words[1], words[2],
                  words[3], words[4], words[5]);
    if (result != nullptr) *result = word;
  });
}
