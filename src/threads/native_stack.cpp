#include "src/threads/native_stack.h"

#include <pthread.h>

#include "src/base/native_memory.h"
#include "weir/error.h"

// They are there if the embedder is built with AddressSanitizer, whether or not Weir is.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] void* __asan_get_current_fake_stack();
extern "C" [[gnu::weak]] void* __asan_addr_is_in_fake_stack(void* fake_stack, void* address,
                                                            void** begin, void** end);
// NOLINTEND(bugprone-reserved-identifier)

namespace weir::detail {
namespace {

// The stack is recorded in pieces, from the newest. There is always room for the first few, since
// those hold the saved registers, and are overwritten as soon as a parked thread goes on.
constexpr std::uint64_t kPieceBytes = 512;
constexpr std::size_t kReservedTargets = 1024;
constexpr std::size_t kReservedTargetsOfMade = 192;  // a piece, even with compressed references

}  // namespace

Span system_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* low = nullptr;
  std::size_t size_bytes = 0;
  pthread_attr_getstack(&attributes, &low, &size_bytes);
  pthread_attr_destroy(&attributes);
  return {Address::of(low), Address::of(low) + size_bytes};
}

NativeStack::NativeStack(const AmbiguousWords& words, const CodeRegistry& code)
    : words_(words),
      code_(code),
      bounds_(system_stack()),
      is_own_(true),
      targets_(with_room_for<Address>(kReservedTargets)) {
  if (bounds_.is_empty()) {
    throw Error(
        "conservative_stacks: the system does not say where this thread's stack is; the main "
        "thread needs /proc",
        Error::Kind::kSystem);
  }
}

NativeStack::NativeStack(const AmbiguousWords& words, const CodeRegistry& code, Span memory)
    : words_(words),
      code_(code),
      bounds_(memory),
      is_own_(false),
      targets_(with_room_for<Address>(kReservedTargetsOfMade)) {}

void NativeStack::clear() {
  targets_.clear();
  held_.clear();
  unrecorded_ = {};
  captured_bytes_ = 0;
  captured_frames_ = {};
}

void NativeStack::lose_places() {
  std::construct_at(&targets_);
  clear();
}

void NativeStack::replace_with(std::vector<Ref> objects) {
  clear();
  held_ = std::move(objects);
}

bool NativeStack::capture(Frames frames) {
  // Saves every callee-saved register in this frame, and keeps the frame until it has been read.
  __builtin_unwind_init();
  const bool is_on_stack = capture_callers(frames);
  __asm__ volatile("" ::: "memory");
  return is_on_stack;
}

bool NativeStack::capture_callers(Frames frames) {
  Address from = Address::of(__builtin_frame_address(0));
  // The main thread's stack may have grown.
  if (is_own_ && !bounds_.contains(from)) bounds_ = system_stack();
  if (!bounds_.contains(from)) return false;

  fake_stack_ =
      __asan_get_current_fake_stack != nullptr ? __asan_get_current_fake_stack() : nullptr;
  clear();
  captured_frames_ = for_each_mapped_frame(code_, frames, [&](Span locals) {
    record({from, locals.begin});
    from = locals.end;
  });
  record({from, bounds_.end});
  return true;
}

void NativeStack::record(Span frames) {
  const auto add = [this](Address target) {
    if (targets_.empty() || targets_.back() != target) targets_.push_back(target);
  };
  captured_bytes_ += excess(frames.end.bits(), frames.begin.bits());
  while (!frames.is_empty() && unrecorded_.is_empty()) {
    const Span piece = Span{frames.begin, frames.begin + kPieceBytes}.within(frames);
    const auto append = [&] {
      words_.for_each(piece, add);
      if (fake_stack_ != nullptr) scan_fake_frames(piece, add);
    };
    if (!try_allocating(append)) unrecorded_ = {piece.begin, bounds_.end};
    frames.begin = piece.end;
  }
}

void NativeStack::scan(Span frames, FunctionRef<void(Address)> visit) const {
  words_.for_each(frames, visit);
  if (fake_stack_ != nullptr) scan_fake_frames(frames, visit);
}

void NativeStack::scan_fake_frames(Span frames, FunctionRef<void(Address)> visit) const {
  Span last;
  for (Address at = frames.begin; at < frames.end; at += kWordBytes) {
    void* begin = nullptr;
    void* end = nullptr;
    const Address word(read_ambiguous<std::uint64_t>(at));
    if (last.contains(word) ||
        __asan_addr_is_in_fake_stack(fake_stack_, word.as<void>(), &begin, &end) == nullptr)
      continue;
    last = {Address::of(begin), Address::of(end)};
    words_.for_each(last, visit);
  }
}

void NativeStack::count_work(RootWork& work) const {
  work.ambiguous_words += captured_bytes_ / kWordBytes;
  work.frames += captured_frames_.frames;
  work.site_lookups += captured_frames_.lookups;
}

}  // namespace weir::detail
