// The fields of each released aggregate.
#include <weir/dump.h>
#include <weir/emitter.h>
#include <weir/heap.h>
#include <weir/testing/listing.h>
#include <weir/testing/verify.h>

#include "fields.h"

namespace frozen {
using namespace weir;
using namespace weir::testing;

static_assert([] {
  using T = Slot;
  return starts_with<T>(FIELD(address, Address), FIELD(kind, SlotKind));
}());

static_assert([] {
  using T = Mem;
  return starts_with<T>(FIELD(base, Reg), FIELD(displacement, std::int32_t), FIELD(index, Reg),
                        FIELD(shift, std::uint8_t));
}());

static_assert([] {
  using T = SlotAt;
  return starts_with<T>(FIELD(mem, Mem), FIELD(kind, SlotKind));
}());

static_assert([] {
  using T = FrameInfo;
  return starts_with<T>(FIELD(size_bytes, std::uint32_t), FIELD(core_spills, RegSet),
                        FIELD(fp_spill_mask, std::uint32_t));
}());

static_assert([] {
  using T = Derived;
  return starts_with<T>(FIELD(pointer, Location), FIELD(base, Location));
}());

static_assert([] {
  using T = Safepoint;
  return starts_with<T>(FIELD(live_refs, std::vector<Location>),
                        FIELD(live_values, std::vector<Location>),
                        FIELD(derived, std::vector<Derived>), FIELD(on_failure, Label));
}());

static_assert([] {
  using T = FrameLayout;
  return starts_with<T>(FIELD(cfa_register, Reg), FIELD(cfa_offset, std::int32_t),
                        FIELD(return_pc_offset, std::optional<std::int32_t>),
                        FIELD(spills, std::vector<T::Spill>),
                        FIELD(record_link, std::optional<Mem>));
}());

static_assert([] {
  using T = FrameLayout::Spill;
  return starts_with<T>(FIELD(reg, std::uint8_t), FIELD(is_fp, bool), FIELD(offset, std::int32_t));
}());

static_assert([] {
  using T = CodeRange;
  return starts_with<T>(FIELD(name, std::string), FIELD(begin, std::uint32_t),
                        FIELD(body, std::uint32_t), FIELD(end, std::uint32_t),
                        FIELD(frame, std::optional<FrameLayout>), FIELD(is_mapped, bool));
}());

static_assert([] {
  using T = StackMap;
  return starts_with<T>(FIELD(return_offset, std::uint32_t), FIELD(refs, std::vector<Location>),
                        FIELD(values, std::vector<Location>), FIELD(derived, std::vector<Derived>));
}());

static_assert([] {
  using T = Annotation;
  return starts_with<T>(FIELD(offset, std::uint32_t), FIELD(text, std::string));
}());

static_assert([] {
  using T = CodeInfo;
  return starts_with<T>(FIELD(isa, Isa), FIELD(fingerprint, std::uint64_t),
                        FIELD(size_bytes, std::uint32_t), FIELD(ranges, std::vector<CodeRange>),
                        FIELD(stack_maps, std::vector<StackMap>),
                        FIELD(annotations, std::vector<Annotation>));
}());

static_assert([] {
  using T = CodeOptions;
  return starts_with<T>(FIELD(perf_map, bool));
}());

static_assert([] {
  using T = TypeInfo;
  return starts_with<T>(FIELD(descriptor, Address), FIELD(layout, LayoutHelper),
                        FIELD(super_check_offset, std::int32_t));
}());

static_assert([] {
  using T = Field;
  return starts_with<T>(FIELD(offset, std::int32_t), FIELD(size_bytes, std::uint32_t),
                        FIELD(kind, SlotKind), FIELD(is_slot, bool), FIELD(is_weak, bool));
}());

static_assert([] {
  using T = RecipeInfo;
  return starts_with<T>(FIELD(recipe, Recipe), FIELD(name, std::string_view),
                        FIELD(summary, std::string_view), FIELD(input_count, std::uint8_t),
                        FIELD(has_result, bool), FIELD(may_collect, bool),
                        FIELD(temp_count, std::uint8_t));
}());

static_assert([] {
  using T = Stub;
  return starts_with<T>(FIELD(recipe, Recipe), FIELD(offset, std::int32_t), FIELD(kind, SlotKind),
                        FIELD(facts, Facts), FIELD(type, TypeInfo), FIELD(length, std::uint64_t),
                        FIELD(tag, std::uint64_t));
}());

static_assert([] {
  using T = RefCodec;
  return starts_with<T>(FIELD(encoding, RefEncoding), FIELD(shift, std::uint8_t),
                        FIELD(base, Address), FIELD(tag_mask, std::uint64_t),
                        FIELD(tag_bits, std::uint64_t), FIELD(address_mask, std::uint64_t));
}());

static_assert([] {
  using T = Entry;
  return starts_with<T>(FIELD(address, Address), FIELD(thread_first, bool),
                        FIELD(uses_floating_point, bool));
}());

static_assert([] {
  using T = Entries;
  return starts_with<T>(FIELD(satb_queue_full, Entry), FIELD(card_queue_full, Entry),
                        FIELD(object_size, Entry), FIELD(is_fresh, Entry), FIELD(fail, Entry),
                        FIELD(allocate_instance, Entry), FIELD(allocate_array, Entry),
                        FIELD(clone, Entry), FIELD(safepoint, Entry));
}());

static_assert([] {
  using T = VmSpec;
  return starts_with<T>(
      FIELD(barrier, Barrier), FIELD(card_shift, std::uint8_t), FIELD(card_table_base, Address),
      FIELD(card_table_base_offset, OptionalOffset), FIELD(dirty_card, std::uint8_t),
      FIELD(clean_card, std::uint8_t), FIELD(young_card, std::uint8_t),
      FIELD(region_shift, std::uint8_t), FIELD(heap_base, Address),
      FIELD(heap_bytes, std::uint64_t), FIELD(tlab_top_offset, std::int32_t),
      FIELD(tlab_end_offset, std::int32_t), FIELD(poll_offset, std::int32_t),
      FIELD(satb_active_offset, std::int32_t), FIELD(satb_index_offset, std::int32_t),
      FIELD(satb_buffer_offset, std::int32_t), FIELD(card_queue_index_offset, std::int32_t),
      FIELD(card_queue_buffer_offset, std::int32_t), FIELD(frame_link_offset, OptionalOffset),
      FIELD(anchor_sp_offset, OptionalOffset), FIELD(anchor_pc_offset, OptionalOffset),
      FIELD(anchor_fp_offset, OptionalOffset), FIELD(result_offset, OptionalOffset),
      FIELD(object_alignment, std::uint32_t), FIELD(header_prototype, std::uint64_t),
      FIELD(type_offset, std::uint8_t), FIELD(type_bytes, std::uint8_t),
      FIELD(type_bit_offset, std::uint8_t), FIELD(type_shift, std::uint8_t),
      FIELD(type_base, Address), FIELD(array_length_offset, std::uint8_t),
      FIELD(array_length_bytes, std::uint8_t), FIELD(refs, RefCodec),
      FIELD(layout_helper_offset, std::int32_t), FIELD(super_check_offset_offset, std::int32_t),
      FIELD(element_type_offset, std::int32_t), FIELD(secondary_supers_offset, std::int32_t),
      FIELD(secondary_cache_offset, std::int32_t), FIELD(secondary_length_offset, std::int32_t),
      FIELD(secondary_data_offset, std::int32_t), FIELD(entries, Entries));
}());

static_assert([] {
  using T = EmitterOptions;
  return starts_with<T>(FIELD(thread, Reg), FIELD(temps, std::vector<Reg>),
                        FIELD(far_branches, bool), FIELD(annotate, bool),
                        FIELD(force_slow_paths, bool), FIELD(trash_temps, bool),
                        FIELD(check_facts, bool));
}());

static_assert([] {
  using T = DumpOptions;
  return starts_with<T>(
      FIELD(format, std::optional<DumpFormat>), FIELD(stable_ids, StableIds*),
      FIELD(hash_in_ids, bool), FIELD(object_name, std::function<std::string(Ref)>),
      FIELD(native_bytes, std::function<std::uint64_t(Ref)>), FIELD(progress, DumpProgress));
}());

static_assert([] {
  using T = DumpStats;
  return starts_with<T>(FIELD(objects, std::uint64_t), FIELD(heap_bytes, std::uint64_t),
                        FIELD(file_bytes, std::uint64_t));
}());

static_assert([] {
  using T = DumpRequest;
  return starts_with<T>(FIELD(file, std::filesystem::path), FIELD(options, DumpOptions),
                        FIELD(stats, std::optional<DumpStats>), FIELD(error, std::optional<Error>));
}());

static_assert([] {
  using T = FieldSpec;
  return starts_with<T>(FIELD(name, std::string), FIELD(size_bytes, std::uint32_t),
                        FIELD(kind, SlotKind), FIELD(is_slot, bool), FIELD(is_weak, bool));
}());

static_assert([] {
  using T = TypeSpec;
  return starts_with<T>(FIELD(name, std::string), FIELD(fields, std::vector<FieldSpec>),
                        FIELD(super, const Type*), FIELD(interfaces, std::vector<const Type*>),
                        FIELD(static_slots, std::uint32_t), FIELD(non_moving, bool),
                        FIELD(trace, std::function<void(Ref, SlotVisitor&)>),
                        FIELD(size_of, std::function<std::uint64_t(Ref)>));
}());

static_assert([] {
  using T = NamedField;
  return starts_with<T>(FIELD(name, std::string), FIELD(field, Field));
}());

static_assert([] {
  using T = Exhaustion;
  return starts_with<T>(FIELD(mutator, Mutator&), FIELD(type, const Type&),
                        FIELD(size_bytes, std::uint64_t));
}());

static_assert([] {
  using T = StressOptions;
  return starts_with<T>(
      FIELD(collect_every, std::uint32_t), FIELD(always_move, bool), FIELD(poison, bool),
      FIELD(copy_limit_objects, std::optional<std::uint64_t>),
      FIELD(work_stack_entries, std::optional<std::uint32_t>), FIELD(promote_every, std::uint32_t));
}());

static_assert([] {
  using T = HeapOptions;
  return starts_with<T>(
      FIELD(max_bytes, std::uint64_t), FIELD(min_bytes, std::uint64_t), FIELD(collector, Collector),
      FIELD(barrier, std::optional<Barrier>), FIELD(refs, RefEncoding),
      FIELD(tags, std::optional<RefCodec>), FIELD(workers, std::uint32_t),
      FIELD(pause_target, std::chrono::microseconds),
      FIELD(on_exhaustion, std::function<bool(const Exhaustion&)>),
      FIELD(log, std::function<void(std::string_view)>), FIELD(verify, bool),
      FIELD(stress, StressOptions), FIELD(manual_marking, bool), FIELD(young_bytes, std::uint64_t),
      FIELD(region_bytes, std::uint64_t), FIELD(tenure_age, std::optional<std::uint32_t>),
      FIELD(huge_pages, bool), FIELD(pretouch, bool), FIELD(fixed_mappings, bool),
      FIELD(safepoint_timeout, std::chrono::milliseconds));
}());

static_assert([] {
  using T = PauseInfo;
  return starts_with<T>(
      FIELD(kind, Phase), FIELD(cause, std::string_view), FIELD(start, Clock::time_point),
      FIELD(duration, std::chrono::nanoseconds), FIELD(used_before_bytes, std::uint64_t),
      FIELD(used_after_bytes, std::uint64_t), FIELD(capacity_bytes, std::uint64_t));
}());

static_assert([] {
  using T = Statistics;
  return starts_with<T>(
      FIELD(max_bytes, std::uint64_t), FIELD(capacity_bytes, std::uint64_t),
      FIELD(committed_bytes, std::uint64_t), FIELD(used_bytes, std::uint64_t),
      FIELD(live_bytes, std::uint64_t), FIELD(external_bytes, std::uint64_t),
      FIELD(allocated_bytes, std::uint64_t), FIELD(young_collections, std::uint64_t),
      FIELD(mixed_collections, std::uint64_t), FIELD(full_collections, std::uint64_t),
      FIELD(concurrent_cycles, std::uint64_t), FIELD(failed_allocations, std::uint64_t),
      FIELD(pauses, std::uint64_t), FIELD(pacing_holds, std::uint64_t),
      FIELD(pause_total, std::chrono::nanoseconds), FIELD(pause_max, std::chrono::nanoseconds),
      FIELD(cards_searched, std::uint64_t), FIELD(cards_scanned, std::uint64_t),
      FIELD(copied_objects, std::uint64_t), FIELD(copied_bytes, std::uint64_t),
      FIELD(promoted_bytes, std::uint64_t), FIELD(regions_kept_in_place, std::uint64_t),
      FIELD(satb_entries, std::uint64_t), FIELD(work_stack_overflows, std::uint64_t));
}());

static_assert([] {
  using T = Specimen;
  return starts_with<T>(FIELD(stub, Stub), FIELD(isa, Isa), FIELD(assembler, Assembler),
                        FIELD(options, EmitterOptions), FIELD(is_callable, bool),
                        FIELD(result, Reg), FIELD(inputs, std::vector<Reg>), FIELD(live, RegSet));
}());

static_assert([] {
  using T = Sample;
  return starts_with<T>(FIELD(bytes, std::vector<std::uint8_t>), FIELD(hot_bytes, std::uint32_t),
                        FIELD(cold_offset, std::uint32_t), FIELD(clobbers, RegSet),
                        FIELD(info, CodeInfo));
}());

static_assert([] {
  using T = Convention;
  return starts_with<T>(FIELD(thread, Reg), FIELD(inputs, std::vector<Reg>), FIELD(result, Reg),
                        FIELD(clobbers, RegSet));
}());

static_assert([] {
  using T = Mismatch;
  return starts_with<T>(FIELD(seed, std::uint64_t), FIELD(difference, std::string),
                        FIELD(code, std::string), FIELD(state, std::string),
                        FIELD(config, std::string), FIELD(listing, std::string));
}());

static_assert([] {
  using T = Report;
  return starts_with<T>(FIELD(cases, std::uint64_t), FIELD(mismatch, std::optional<Mismatch>));
}());

static_assert([] {
  using T = CheckOptions;
  return starts_with<T>(FIELD(cases, std::uint64_t), FIELD(seed, std::uint64_t));
}());

static_assert([] {
  using T = Instruction;
  return starts_with<T>(FIELD(offset, std::uint32_t), FIELD(size_bytes, std::uint32_t),
                        FIELD(mnemonic, std::string), FIELD(operands, std::string));
}());

static_assert([] {
  using T = VerifyOptions;
  return starts_with<T>(FIELD(config, std::optional<VmConfig>), FIELD(cases, std::uint64_t),
                        FIELD(seed, std::uint64_t),
                        FIELD(on_progress, std::function<void(std::uint64_t, std::uint64_t)>));
}());

static_assert([] {
  using T = Exit;
  return starts_with<T>(FIELD(recipe, Recipe), FIELD(assembler, Assembler), FIELD(barrier, Barrier),
                        FIELD(branch, std::string), FIELD(is_taken_side, bool),
                        FIELD(was_reached, bool));
}());

static_assert([] {
  using T = Verdict;
  return starts_with<T>(FIELD(cases, std::uint64_t), FIELD(extra_cases, std::uint64_t),
                        FIELD(configs, std::uint64_t), FIELD(pairs, std::uint64_t),
                        FIELD(mismatches, std::uint64_t), FIELD(examples, std::vector<Mismatch>),
                        FIELD(exits, std::vector<Exit>));
}());

static_assert([] {
  using T = Mutant;
  return starts_with<T>(FIELD(recipe, Recipe), FIELD(code, std::string), FIELD(change, std::string),
                        FIELD(fate, T::Fate), FIELD(reason, std::string));
}());

static_assert([] {
  using T = MutationOptions;
  return starts_with<T>(FIELD(config, std::optional<VmConfig>), FIELD(seed, std::uint64_t),
                        FIELD(one_in, std::uint32_t),
                        FIELD(on_progress, std::function<void(std::uint64_t, std::uint64_t)>));
}());

}  // namespace frozen
