#include "tests/model/stacks/frame.h"

#include <cstddef>

#include "weir/detail/message.h"

namespace weir::test {
namespace {

// ---- Emitted frames

constexpr std::uint64_t kDerivedBytes = 24;

// What one emitted frame loads at its start, and stores at its end. References are inverted, so
// that no conservative scan pins them.
struct FrameWords {
  std::array<std::uint64_t, 3> held;     // a Value in a register, one on the stack, and a Ref
  std::array<std::uint64_t, 2> derived;  // from the first two
  std::array<Thread, 2> threads;         // the register, and a copy on the stack
};

// The argument of the emitted code.
struct Mailbox {
  FrameWords outer;
  FrameWords inner;
  std::uint64_t is_interrupted;
  Stack* next;
  std::uint64_t word;
  Frame* frame;
};

constexpr Reg kMailbox = reg::kSaved[0];
constexpr Reg kHeld = reg::kSaved[1];
constexpr Reg kDerived = reg::kSaved[2];
constexpr Reg kOuterRef = reg::kSaved[3];
constexpr Reg kInnerRef = reg::kSaved[4];
constexpr Reg kSpare = reg::kScratch[0];
constexpr std::int32_t kHeldOffset = 0;
constexpr std::int32_t kDerivedOffset = 8;
constexpr std::int32_t kThreadOffset = 16;

Mem in_mailbox(std::size_t offset) { return {kMailbox, static_cast<std::int32_t>(offset)}; }

// `words` is the offset of a FrameWords in the mailbox.
Safepoint emit_loads(detail::Builder& ops, std::size_t words, Reg ref) {
  const auto load = [&](Reg result, std::size_t index) {
    ops.load(result, in_mailbox(words + offsetof(FrameWords, held) + 8 * index));
    ops.bit_xor(result, result, ~std::uint64_t{0});
  };
  load(kHeld, 0);
  ops.add(kDerived, kHeld, kDerivedBytes);
  load(kSpare, 1);
  ops.store({reg::kSp, kHeldOffset}, kSpare);
  ops.add(kSpare, kSpare, kDerivedBytes);
  ops.store({reg::kSp, kDerivedOffset}, kSpare);
  load(ref, 2);
  ops.store({reg::kSp, kThreadOffset}, reg::kThread);

  const Location held = Location::stack(kHeldOffset);
  return {.live_refs = {ref},
          .live_values = {kHeld, held},
          .derived = {{kDerived, kHeld}, {Location::stack(kDerivedOffset), held}},
          .thread_copies = {Location::stack(kThreadOffset)}};
}

void emit_stores(detail::Builder& ops, std::size_t words, Reg ref) {
  const auto store_pair = [&](std::size_t offset, Reg first, std::int32_t second) {
    ops.store(in_mailbox(words + offset), first);
    ops.load(kSpare, {reg::kSp, second});
    ops.store(in_mailbox(words + offset + 8), kSpare);
  };
  store_pair(offsetof(FrameWords, held), kHeld, kHeldOffset);
  ops.store(in_mailbox(words + offsetof(FrameWords, held) + 16), ref);
  store_pair(offsetof(FrameWords, derived), kDerived, kDerivedOffset);
  store_pair(offsetof(FrameWords, threads), reg::kThread, kThreadOffset);
}

void run_body(Mailbox* mailbox) { mailbox->frame->body(mailbox->word); }

// It spills two of its caller's live registers, and leaves a third and the thread register alone.
void emit_inner(FunctionBuilder& host) {
  Emitter& gc = host.gc();
  detail::Builder& ops = host.ops();
  const Label polls = gc.new_label();
  const Label calls = gc.new_label();
  const Label done = gc.new_label();
  gc.begin_function("inner",
                    FrameInfo::with(FunctionBuilder::kLocalBytes, {kHeld, kDerived, kInnerRef}));
  const Safepoint at = emit_loads(ops, offsetof(Mailbox, inner), kInnerRef);

  // if (is_interrupted) goto polls;
  ops.load(kSpare, in_mailbox(offsetof(Mailbox, is_interrupted)));
  ops.branch(kSpare, detail::Cond::kNotEqual, 0, polls);

  // if (next) word = transfer(next, word);
  const Reg word = reg::kScratch[1];
  ops.load(kSpare, in_mailbox(offsetof(Mailbox, next)));
  ops.branch(kSpare, detail::Cond::kEqual, 0, calls);
  ops.load(word, in_mailbox(offsetof(Mailbox, word)));
  gc.switch_stack(word, kSpare, word, at);
  ops.store(in_mailbox(offsetof(Mailbox, word)), word);

  gc.bind(calls);
  ops.move(reg::kArguments[0], kMailbox);
  gc.call_runtime(Address::of(run_body), at);
  ops.jump(done);

  gc.bind(polls);
  gc.poll(at);

  gc.bind(done);
  emit_stores(ops, offsetof(Mailbox, inner), kInnerRef);
  gc.leave();
  gc.end_function();
}

void interrupt_with_body(Mutator& mutator, Frame& frame) {
  mutator.interrupt([&frame](Mutator&) { frame.body(0); });
}

void hold_in_emitted_frames(Stack& running, Frame& frame) {
  const RefCodec codec = running.mutator().codec();
  Mailbox mailbox{.is_interrupted = frame.is_interrupted ? 1U : 0U,
                  .next = frame.next,
                  .word = frame.word,
                  .frame = &frame};
  const auto word_of = [&](std::uint32_t index) -> std::uint64_t& {
    return (index < 3 ? mailbox.outer : mailbox.inner).held[index % 3];
  };
  for (std::uint32_t i = 0; i < kFrameValues; i++) {
    const Value value = frame.values[i];
    word_of(i) = ~(is_held_raw(i) ? codec.unbox(value).address().bits() : value.bits());
  }

  if (frame.is_interrupted) interrupt_with_body(running.mutator(), frame);
  running.mutator().call(frame.code, running.mutator().thread(), &mailbox);

  for (std::uint32_t i = 0; i < kFrameValues; i++) {
    frame.values[i] = is_held_raw(i) ? codec.box(Ref(Address(word_of(i)))) : Value(word_of(i));
  }
  for (const FrameWords& words : {mailbox.outer, mailbox.inner}) {
    for (std::size_t i = 0; i < 2; i++) {
      if (words.derived[i] != words.held[i] + kDerivedBytes)
        detail::fatal("a derived pointer did not move with its base");
      if (words.threads[i].address() != running.mutator().thread().address())
        detail::fatal("an emitted frame has the Thread of another thread");
    }
  }
}

// ---- C++ frames

void call_body(Stack& running, Frame& frame) {
  if (!frame.is_interrupted) return frame.body(0);
  interrupt_with_body(running.mutator(), frame);
  running.mutator().poll();
}

// `make_handle` takes an index.
void hold_in_handles(Stack& running, Frame& frame, const auto& make_handle) {
  for (std::uint32_t i = 0; i < kFrameValues; i++) {
    const Handle handle = make_handle(i);
    handle.set(frame.values[i]);
    frame.cells[i] = handle.slot().address.as<Value>();
  }
  call_body(running, frame);
  for (std::uint32_t i = 0; i < kFrameValues; i++) frame.values[i] = *frame.cells[i];
}

// Every other word points into its object.
void hold_in_words(Stack& running, Frame& frame) {
  std::array<volatile std::uint64_t, kFrameValues> words{};
  for (std::uint32_t i = 0; i < kFrameValues; i++) {
    const Ref object = running.mutator().codec().unbox(frame.values[i]);
    words[i] = object && i % 2 == 0 ? object.address().bits() + 9 : frame.values[i].bits();
    frame.cells[i] = &frame.values[i];
  }
  call_body(running, frame);
  for (volatile std::uint64_t& word : words) word = 0;
}

}  // namespace

FrameCode emit_frame_code(Heap& heap, const CodeStyle& style) {
  FunctionBuilder host(heap, style);
  const Label inner = host.gc().new_label();
  host.gc().bind(inner);
  emit_inner(host);

  const Label outer = host.gc().new_label();
  host.gc().bind(outer);
  host.begin("outer");
  host.gc().call(inner, emit_loads(host.ops(), offsetof(Mailbox, outer), kOuterRef));
  emit_stores(host.ops(), offsetof(Mailbox, outer), kOuterRef);
  host.return_value(0);
  return {host.end_unattached(), host.gc().offset_of(outer)};
}

void hold(Stack& running, Frame& frame) {
  if (frame.way == Way::kHandles) {
    HandleScope scope(running.mutator());
    hold_in_handles(running, frame, [&](std::uint32_t) { return scope.hold(Value()); });
  } else if (frame.way == Way::kShadowFrame) {
    ShadowFrame<kFrameValues> shadow(running.mutator());
    hold_in_handles(running, frame, [&](std::uint32_t index) { return shadow[index]; });
  } else if (frame.way == Way::kWords) {
    hold_in_words(running, frame);
  } else {
    hold_in_emitted_frames(running, frame);
  }
}

}  // namespace weir::test
