// What a stack's native frames and registers may refer to, under HeapOptions::conservative_stacks.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "src/base/function_ref.h"
#include "src/base/root_work.h"
#include "src/code/stack_roots.h"
#include "src/space/ambiguous_words.h"

namespace weir::detail {

// The stack that the calling thread was started on. Empty if the system does not say.
Span system_stack();

// A parked thread goes on running, and moves words between its registers and its frames. So does
// one that is about to switch stacks. So each reads its stack whenever it stops, parks or switches,
// and a pause sees only that record.
class NativeStack {
 public:
  // For the calling thread's own stack. Throws an Error if the system does not say where that is.
  NativeStack(const AmbiguousWords& words, const CodeRegistry& code);
  // For one that the embedder has made.
  NativeStack(const AmbiguousWords& words, const CodeRegistry& code, Span memory);

  // On the thread that runs it. The locals of emitted frames are left to their stack maps. False if
  // the thread is on another stack.
  [[nodiscard, gnu::noinline]] bool capture(Frames frames);
  void clear();
  // The same in a forked child, which may not free what a lost thread was changing.
  void lose_places();
  // In a pause: the places in the heap that it may point to.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (const Address target : targets_) visit(target);
    scan(unrecorded_, visit);
  }
  // Adds what the last capture took.
  void count_work(RootWork& work) const;

  // A marking reaches a suspended stack at a time when it cannot tell objects from other places. So
  // it begins by replacing the places with their objects, which then stay where they are.
  void replace_with(std::vector<Ref> objects);
  std::span<Ref> held() { return held_; }
  bool has_places() const { return !targets_.empty() || !unrecorded_.is_empty(); }

  std::string_view name;
  // These two belong to Stacks.
  bool is_recent = false;
  std::uint32_t list_index = 0;

 private:
  [[gnu::noinline]] bool capture_callers(Frames frames);
  void record(Span frames);
  void scan(Span frames, FunctionRef<void(Address)> visit) const;
  void scan_fake_frames(Span frames, FunctionRef<void(Address)> visit) const;

  AmbiguousWords words_;
  const CodeRegistry& code_;
  Span bounds_;
  bool is_own_;
  void* fake_stack_ = nullptr;  // where AddressSanitizer keeps locals
  std::vector<Address> targets_;
  std::vector<Ref> held_;
  std::uint64_t captured_bytes_ = 0;
  FrameCounts captured_frames_;
  Span unrecorded_;  // the older frames, if `targets_` had no memory for them; they are read in
                     // place
};

}  // namespace weir::detail
