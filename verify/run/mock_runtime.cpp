#include "verify/run/mock_runtime.h"

#include <algorithm>

#include "verify/sandbox/calling_convention.h"
#include "weir/detail/barrier_traits.h"
#include "weir/detail/frame_record.h"

namespace weir::testing {

MockRuntime::MockRuntime(Machine& machine) : machine_(machine) {
  machine.set_handler([this](const NativeCall& call) { return on_call(call); });
}

void MockRuntime::serve(const Routine& routine, const Case& c, Transcript& transcript) {
  routine_ = &routine;
  case_ = &c;
  transcript_ = &transcript;
  transcript.call_count = 0;
  transcript.complaint = nullptr;
  transcript.failure.reset();
  transcript.has_moved_objects = false;

  buffer_bytes_ = {8 * c.satb_room, 8 * c.card_room};
  if (const OptionalOffset link = routine.setting.sandbox->spec().frame_link_offset) {
    outer_link_ = thread_word(*link);
  }
}

std::uint64_t& MockRuntime::thread_word(std::int32_t offset) const {
  return *(routine_->setting.sandbox->thread.address() + offset).as<std::uint64_t>();
}

std::uint64_t MockRuntime::stop(const char* complaint) {
  transcript_->complaint = complaint;
  // The interpreter path is C++ on the thread's own stack, and cannot be abandoned.
  machine_.state().stop = machine_.state().native_sp ? 1 : 0;
  return 0;
}

std::uint64_t MockRuntime::on_call(const NativeCall& native) {
  const Sandbox& sandbox = *routine_->setting.sandbox;
  const VmSpec& spec = sandbox.spec();
  const auto entry = static_cast<EntryId>(native.gate);
  const EntryInfo& info = info_of(entry);
  if (transcript_->call_count == Transcript::kMaxCalls) return stop("again and again");

  // Sort out the arguments, and check what every C function relies on.
  const bool thread_first = (spec.entries.*info.entry).thread_first;
  RuntimeCall& call = transcript_->log[transcript_->call_count++] = {entry};
  std::copy_n(&native.arguments[thread_first ? 1 : 0], info.argument_count, call.arguments.begin());
  if (native.arguments[thread_first ? 0 : info.argument_count] != sandbox.thread.address().bits()) {
    return stop(thread_first ? "without the thread as its first argument"
                             : "without the thread as its last argument");
  }
  if (native.sp.bits() % 16 != 0) return stop("with a misaligned stack");
  if (const char* complaint = info.may_collect ? collect() : nullptr) return stop(complaint);

  const std::uint64_t garbage = machine_.state().garbage.general[0];
  switch (entry) {
    case EntryId::kCardQueueFull:
      // A runtime may refine the card at once, which leaves it clean.
      if (const Address card(call.arguments[0]);
          case_->refines_cards && sandbox.cards().contains(card)) {
        *card.as<std::uint8_t>() = spec.clean_card;
      }
      [[fallthrough]];
    case EntryId::kSatbQueueFull:
      replace_buffer(entry);
      return garbage;
    case EntryId::kIsFresh:
      // The interpreter path checks no facts, so this call is not compared.
      if (call.arguments[0] != card_place(routine_->setting, *case_).bits()) {
        return stop("with another address than the slot's");
      }
      --transcript_->call_count;
      return case_->is_fresh ? garbage : 0;
    case EntryId::kFail:
      transcript_->failure = static_cast<Failure>(call.arguments[0]);
      return stop(nullptr);
    case EntryId::kSafepoint:
      return garbage;
    default:
      if (entry == EntryId::kObjectSize || !spec.result_offset) return case_->runtime_result;
      thread_word(*spec.result_offset) = case_->runtime_result;
      return garbage;
  }
}

// The new buffer follows the old one, whose entries stay to be compared.
void MockRuntime::replace_buffer(EntryId entry) {
  if (routine_->setting.force_slow_paths) return;
  const VmSpec& spec = routine_->setting.sandbox->spec();
  const bool is_satb = entry == EntryId::kSatbQueueFull;
  if (is_satb ? !has_satb(spec.barrier) : !detail::traits_of(spec.barrier).has_card_queue) return;

  std::uint64_t& buffer_bytes = buffer_bytes_[is_satb ? 0 : 1];
  thread_word(is_satb ? spec.satb_buffer_offset : spec.card_queue_buffer_offset) += buffer_bytes;
  buffer_bytes = 8 * case_->refill_room;
  thread_word(is_satb ? spec.satb_index_offset : spec.card_queue_index_offset) = buffer_bytes;
}

bool MockRuntime::has_stack_map(Address pc) const {
  const auto lists_the_live_registers = [this](const StackMap& map) {
    RegSet listed;
    for (const Location& location : map.refs) listed.add(location.reg);
    return listed == routine_->live;
  };
  return std::ranges::any_of(routine_->sample->info.stack_maps, [&](const StackMap& map) {
    return map.return_offset == pc - routine_->entry && lists_the_live_registers(map);
  });
}

// Finds the emitted frame as a collector would, and moves what is live in it.
const char* MockRuntime::collect() {
  const MachineState& state = machine_.state();
  if (!state.native_sp || !routine_->sample) return nullptr;
  const VmSpec& spec = routine_->setting.sandbox->spec();
  const auto is_frame_sp = [&](Address sp) {
    const Address at_entry(state.in.general[kHostAbi.sp.id()]);
    return routine_->linkage == Linkage::kInline ? sp == at_entry : machine_.is_on_stack(sp, 8);
  };

  if (spec.anchor_sp_offset && !is_frame_sp(Address(thread_word(*spec.anchor_sp_offset)))) {
    return "without the frame's sp in the anchor";
  }
  if (spec.anchor_pc_offset && !has_stack_map(Address(thread_word(*spec.anchor_pc_offset)))) {
    return "with a pc in the anchor that has no stack map of the live registers";
  }
  const bool keeps_fp = routine_->linkage == Linkage::kInline && routine_->result != kHostAbi.fp &&
                        !routine_->clobbers.contains(kHostAbi.fp);
  if (spec.anchor_fp_offset && keeps_fp &&
      thread_word(*spec.anchor_fp_offset) != state.in.general[kHostAbi.fp.id()]) {
    return "without the frame pointer in the anchor";
  }
  if (!spec.frame_link_offset) return nullptr;

  const Address link(thread_word(*spec.frame_link_offset));
  if (!machine_.is_on_stack(link, 512)) return "without a frame record";
  detail::FrameRecord& record = *link.as<detail::FrameRecord>();
  if (Address::of(record.previous).bits() != outer_link_) return "with an unlinked frame record";
  if (!is_frame_sp(record.sp)) return "without the frame's sp in the frame record";
  if (!has_stack_map(record.pc)) return "from a pc that has no stack map of the live registers";
  for (std::uint32_t id = 0; id < kHostAbi.general_count; ++id) {
    if (routine_->live.contains(Reg(id))) record.registers()[id] += kMoveBytes;
  }
  transcript_->has_moved_objects = true;
  return nullptr;
}

}  // namespace weir::testing
