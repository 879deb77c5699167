// Redirected frames. A frame's return address becomes that of a trampoline, which links an exit
// record, runs the handler on top of the frame, and then does what the frame's epilogue would have.
#include <cxxabi.h>

#include <exception>
#include <vector>

#include "src/code/resume.h"
#include "src/runtime/frame_access.h"
#include "src/runtime/runtime.h"
#include "weir/detail/message.h"
#include "weir/heap.h"

namespace weir {
namespace detail {
namespace {

// ---- Redirecting

// Holds all the memory that a redirection needs, so that making it cannot fail.
class PlannedRedirect {
 public:
  PlannedRedirect(StackRecord& stack, const FramePlace& place, const CodeSite& site,
                  const std::shared_ptr<const DeoptHandler>& handler)
      : stack_(&stack), pc_(place.pc), exit_(place.is_newest_of_run() ? place.exit : nullptr) {
    if (!site.range->is_mapped())
      refuse("the frame of '", site.range->name(), "' cannot be redirected: it is no function's");
    Redirect redirect{.site = site,
                      .block = site.block->share(),
                      .handler = handler,
                      .return_sp = exit_ != nullptr ? Address::of(&exit_->tail().result) : place.sp,
                      .is_from_thunk = exit_ != nullptr};
    redirect.site.owner = nullptr;
    planned_.emplace(place.sp, std::move(redirect));
  }

  void make() noexcept {
    // A longjmp may have left some behind.
    const auto& [sp, redirect] = *planned_.begin();
    Redirects& redirects = stack_->redirects;
    redirects.erase(redirects.lower_bound(redirect.return_sp), redirects.upper_bound(sp));
    redirects.merge(planned_);
    *pc_ = redirected_pc();
    if (exit_ != nullptr) exit_->tail().return_pc = redirected_pc();
  }

 private:
  StackRecord* stack_;
  Address* pc_;
  FrameRecord* exit_;  // if the frame has called a thunk
  Redirects planned_;
};

std::shared_ptr<const DeoptHandler> share(DeoptHandler handler, const char* function) {
  if (!handler) refuse(function, ": the handler is empty");
  return std::make_shared<const DeoptHandler>(std::move(handler));
}

// ---- Arriving at the trampoline

// A frame whose call has just ended.
class ReturnedFrame {
 public:
  explicit ReturnedFrame(RedirectedCall& call) : call_(call) {
    for (ThreadRecord* thread = ThreadRecord::first_of_caller(); thread != nullptr;
         thread = thread->next_of_caller) {
      stack_ = &thread->current_stack();
      entry_ = stack_->redirects.lower_bound(call.state.sp);
      if (entry_ != stack_->redirects.end() && entry_->second.return_sp <= call.state.sp) return;
    }
    fatal(
        "a redirected frame went on, but is on no running stack of its thread: the thread "
        "switched stacks without weir::switch_to, or UnwindMark::unwind was given an older mark");
  }

  bool has_begun() const { return entry_->second.has_begun; }

  // As a thunk would. The frame's locations stay roots.
  void link_exit_record() {
    ThreadBlock& thread = *stack_->block().thread;
    FrameRecord& exit =
        *new (&call_.exit()) FrameRecord{thread.frame_link, redirected_pc(), entry_->first};
    std::copy_n(call_.state.general.begin(), kHostTraits.register_count, exit.registers());
    std::copy_n(call_.state.vectors.begin() + kFirstKeptVector, kKeptVectorCount,
                exit.kept_vectors());
    exit.tail() = {.return_pc = redirected_pc(), .thread = Thread(Address::of(&thread))};
    thread.frame_link = &exit;
    entry_->second.has_begun = true;
  }

  void run_handler() {
    const Redirect& redirect = entry_->second;
    MachineState& state = call_.state;
    // Only some thunks give their result in a register, but all leave it at the call site.
    const bool is_at_site = redirect.is_from_thunk && !redirect.is_landing;
    const CallResult given{
        is_at_site ? *redirect.return_sp.as<std::uint64_t>() : state.general[kResultRegister],
        std::bit_cast<double>(state.vectors[kResultRegister])};
    link_exit_record();
    const CallResult result =
        (*redirect.handler)({.mutator = stack_->mutator(),
                             .frame = FrameAccess::make(*stack_, stack_->scopes().newest_call,
                                                        newest_of_run(call_.exit()), redirect.site),
                             .result = given,
                             .is_landing = redirect.is_landing});
    leave();
    state.general[kResultRegister] = result.word;
    state.vectors[kResultRegister] = std::bit_cast<std::uint64_t>(result.number);
  }

  // Leaves the caller's state in the RedirectedCall.
  void leave() {
    const PackedFrame& layout = *entry_->second.site.range->frame.get();
    FramePlace place = newest_of_run(call_.exit());
    step(place, layout);

    // A JIT's own convention may keep more vector registers than C does.
    MachineState& state = call_.state;
    const auto vectors = state.vectors;
    state = MachineState::at(place, *place.pc);
    state.vectors = vectors;
    for (const PackedVectorSpill& spill : layout.vector_spills())
      state.vectors[spill.id] = *(place.sp + spill.offset).as<std::uint64_t>();

    stack_->block().thread->frame_link = call_.exit().previous;
    stack_->redirects.erase(entry_);
  }

 private:
  RedirectedCall& call_;
  StackRecord* stack_ = nullptr;
  Redirects::iterator entry_;
};

// It is entered as if the redirected frame's caller had called it.
[[noreturn]] void raise_again(_Unwind_Exception* exception) {
  _Unwind_Resume_or_Rethrow(exception);
  abi::__cxa_begin_catch(exception);  // so that std::terminate can name it
  std::terminate();
}

}  // namespace

[[gnu::used]] void weir_run_handler(RedirectedCall& call) { ReturnedFrame(call).run_handler(); }

[[gnu::used]] void weir_pass_exception(RedirectedCall& call, _Unwind_Exception* exception) {
  ReturnedFrame frame(call);
  if (!frame.has_begun()) frame.link_exit_record();
  frame.leave();
  call.state.divert(Address::of(raise_again), Address::of(exception).bits());
}

}  // namespace detail

void StackFrame::redirect(DeoptHandler handler) const {
  detail::StackRecord& stack = detail::FrameAccess::touched_stack(*this);
  if (is_redirected())
    detail::refuse("redirect: the frame of '", name(), "' is redirected already");
  detail::PlannedRedirect(stack, place_, site_, detail::share(std::move(handler), "redirect"))
      .make();
}

std::uint64_t deoptimize(Heap& heap, Address code, DeoptHandler handler) {
  using namespace detail;
  const std::shared_ptr<const DeoptHandler> shared = share(std::move(handler), "deoptimize");
  Runtime& runtime = heap.runtime();
  if (!code || CodeRegistry::Reader(runtime.code).find_call(code + 1).start != code)
    refuse("deoptimize: no code that is attached to this heap starts at ", hex(code.bits()));

  std::vector<PlannedRedirect> plan;
  const auto search = [&](StackRecord& stack) {
    SiteFinder finder(runtime.code, stack.redirects);
    const EntryRecord* const stuck = for_each_frame(
        finder, stack.frames().newest, [&](const FramePlace& place, const CodeSite& site) {
          if (site.start == code && *place.pc != redirected_pc())
            plan.emplace_back(stack, place, site, shared);
        });
    if (stuck != nullptr) refuse("deoptimize: a walk ", finder.explain_missing_exit(*stuck));
  };
  Pause pause = runtime.pause();
  for (ThreadRecord& thread : pause.threads()) search(thread.own_stack);
  runtime.weak_tables.stacks.live().for_each(search);
  for (PlannedRedirect& redirect : plan) redirect.make();
  return plan.size();
}

}  // namespace weir
