// Exits to landing pads.
#include "src/code/resume.h"
#include "src/runtime/frame_access.h"
#include "weir/detail/message.h"

namespace weir {
namespace detail {
namespace {

// `call` entered the frame's run. Nothing that the caller holds may need a destructor.
[[noreturn]] void land_in(StackRecord& stack, const CallScope& call, const FramePlace& place,
                          const CodeSite& site, std::uint64_t word) {
  const PackedExtras& extras = site.map->extras();
  Redirect* const redirect = FrameAccess::redirect_of(stack, place);
  if (redirect == nullptr && extras.landing_flag) *word_of(place, *extras.landing_flag) = 1;
  MachineState state = MachineState::at(place, site.start + extras.landing_offset.value_or(0));
  state.general[kResultRegister] = word;
  if (redirect != nullptr) {
    redirect->is_landing = true;
    state.pc = redirected_pc();
  } else if (state.pc == *place.pc && place.is_newest_of_run() &&
             !is_from_plain_call(*place.exit)) {
    // The pad is inside the site of a thunk, which has lowered sp, and may read its result there.
    place.exit->tail().result = word;
    state.sp = Address::of(&place.exit->tail().result);
  }

  Scopes kept = call.outer();
  kept.newest_call = &call;
  ThreadBlock& thread = *stack.block().thread;
  thread.frame_link = place.exit->previous;
  if (kept.no_collect_depth != 0) thread.switch_key = SwitchKey::kNone;
  stack.unwind_to(kept, place.sp);
  resume(state);
}

// False if the run that ends at `place` has no pad.
bool find_pad(StackRecord& stack, FramePlace& place, CodeSite& site) {
  SiteFinder finder(*stack.code, stack.redirects);
  do {
    site = finder.site_of(place, site.range);
    if (FrameAccess::has_landing_pad(stack, place, site)) return true;
  } while (site.range->is_mapped() && step_in_run(place, *site.range));
  return false;
}

}  // namespace
}  // namespace detail

void StackFrame::land(std::uint64_t word) const {
  detail::StackRecord& stack = detail::FrameAccess::touched_stack(*this);
  if (!stack.is_running()) detail::refuse("land: the stack of \"", stack.name(), "\" is suspended");
  if (!has_landing_pad()) detail::refuse("land: the frame of '", name(), "' has no landing pad");
  detail::land_in(stack, *call_, place_, site_, word);
}

void land_at_nearest_pad(Mutator& mutator, std::uint64_t word) {
  using namespace detail;
  ThreadRecord& thread = ThreadRecord::of(mutator.thread());
  thread.require_running();
  StackRecord& stack = thread.current_stack();
  if (thread.frame_link == nullptr) return;
  if (is_entry_record(thread.frame_link)) {
    SiteFinder finder(*stack.code, stack.redirects);
    refuse("land_at_nearest_pad: a walk ",
           finder.explain_missing_exit(static_cast<const EntryRecord&>(*thread.frame_link)));
  }
  FramePlace place = newest_of_run(*thread.frame_link);
  CodeSite site;
  if (find_pad(stack, place, site)) land_in(stack, *stack.scopes().newest_call, place, site, word);
}

}  // namespace weir
