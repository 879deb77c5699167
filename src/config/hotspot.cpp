// Makes a VmSpec from a HotSpot JVM's printed configuration. Keys come and go between JDKs, so this
// looks for what it needs and never at a version number.
#include "src/config/formats.h"
#include "src/config/jvm_printout.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

constexpr std::string_view kSupported = " is not supported; use G1, Serial or Parallel";
// What a JVM says when it turns JVMCI off for the sake of the collector that it was asked for.
constexpr std::string_view kJvmciOff = "selected GC does not support JVMCI: ";

bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string data_key(std::string_view name) { return concat("CompilerToVM::Data::", name); }

[[noreturn]] void refuse_missing_printout(std::string_view text) {
  if (mentions(text, concat(kJvmciOff, "z"))) refuse("ZGC", kSupported);
  if (mentions(text, concat(kJvmciOff, "shenandoah"))) refuse("Shenandoah", kSupported);
  if (mentions(text, kJvmciOff)) refuse("the JVM's collector", kSupported);
  refuse(
      "the JVM printed no configuration; run it with -XX:+UnlockExperimentalVMOptions "
      "-XX:+EnableJVMCI -XX:+EagerJVMCI -Djvmci.PrintConfig=true, and save its standard output");
}

// G1's keys are printed under every collector, so only the flags tell which one runs.
Barrier barrier_of(const JvmPrintout& jvm) {
  const auto is_on = [&](std::string_view key) { return jvm.has(key) && jvm.flag(key); };
  const std::string shenandoah_key = data_key("shenandoah_region_size_bytes_shift");
  if (is_on("UseZGC")) refuse("ZGC", kSupported);
  if (is_on("UseEpsilonGC")) refuse("Epsilon", kSupported);
  if (is_on("UseShenandoahGC") || (jvm.has(shenandoah_key) && jvm.word(shenandoah_key) != 0)) {
    refuse("Shenandoah", kSupported);
  }

  const bool is_g1 = jvm.flag("UseG1GC");
  const int chosen = int{is_g1} + int{jvm.flag("UseSerialGC")} + int{jvm.flag("UseParallelGC")};
  if (chosen == 0) refuse("the JVM's collector, probably Shenandoah,", kSupported);
  if (chosen > 1) refuse("more than one of UseG1GC, UseSerialGC and UseParallelGC is true");
  return is_g1 ? Barrier::kG1 : Barrier::kCard;
}

Entry entry_of(const JvmPrintout& jvm, std::string_view function) {
  return {.address = Address(jvm.word(concat("JVMCIRuntime::", function))), .thread_first = true};
}

void import_cards(const JvmPrintout& jvm, VmSpec& spec) {
  spec.card_shift = jvm.byte(data_key("cardtable_shift"));
  spec.card_table_base = Address(jvm.word(data_key("cardtable_start_address")));
  spec.dirty_card = jvm.byte("CardTable::dirty_card");
  spec.clean_card = 0xff;  // not printed, and the same in every JDK
}

void import_g1(const JvmPrintout& jvm, VmSpec& spec) {
  const auto offset = [&](std::string_view name) {
    return jvm.offset(concat("G1ThreadLocalData::", name, "_offset"));
  };
  spec.young_card = jvm.byte("G1CardTable::g1_young_gen");
  spec.satb_active_offset = offset("satb_mark_queue_active");
  spec.satb_index_offset = offset("satb_mark_queue_index");
  spec.satb_buffer_offset = offset("satb_mark_queue_buffer");
  spec.card_queue_index_offset = offset("dirty_card_queue_index");
  spec.card_queue_buffer_offset = offset("dirty_card_queue_buffer");
  if (spec.barrier != Barrier::kG1) return;

  spec.region_shift =
      jvm.byte(jvm.either({"G1HeapRegion::LogOfHRGrainBytes", "HeapRegion::LogOfHRGrainBytes"}));
  spec.entries.satb_queue_full = entry_of(jvm, "write_barrier_pre");
  spec.entries.card_queue_full = entry_of(jvm, "write_barrier_post");
}

void import_thread(const JvmPrintout& jvm, VmSpec& spec) {
  const std::int32_t tlab = jvm.offset("Thread::_tlab");
  spec.tlab_top_offset = tlab + jvm.offset("ThreadLocalAllocBuffer::_top");
  spec.tlab_end_offset = tlab + jvm.offset("ThreadLocalAllocBuffer::_end");
  spec.poll_offset = jvm.offset(jvm.either({"Thread::_poll_data", "JavaThread::_poll_data"})) +
                     jvm.offset("SafepointMechanism::ThreadData::_polling_word");

  const std::int32_t anchor = jvm.offset("JavaThread::_anchor");
  spec.anchor_sp_offset = anchor + jvm.offset("JavaFrameAnchor::_last_Java_sp");
  spec.anchor_pc_offset = anchor + jvm.offset("JavaFrameAnchor::_last_Java_pc");
  spec.anchor_fp_offset = anchor + jvm.offset("JavaFrameAnchor::_last_Java_fp");
  spec.result_offset =
      jvm.offset(jvm.either({"JavaThread::_vm_result_oop", "JavaThread::_vm_result"}));
  spec.entries.allocate_instance = entry_of(jvm, "new_instance_or_null");
  spec.entries.allocate_array = entry_of(jvm, "new_array_or_null");
}

void import_header(const JvmPrintout& jvm, VmSpec& spec) {
  spec.object_alignment = static_cast<std::uint32_t>(jvm.offset("ObjectAlignmentInBytes"));
  spec.header_prototype =
      jvm.word("markWord::no_hash_in_place") | jvm.word("markWord::no_lock_in_place");
  spec.array_length_bytes = 4;

  const bool is_narrow = jvm.flag("UseCompressedClassPointers");
  spec.type_bytes = is_narrow ? 4 : 8;
  if (is_narrow) {
    spec.type_base = Address(jvm.word(data_key("Universe_narrow_klass_base")));
    spec.type_shift = jvm.byte(data_key("Universe_narrow_klass_shift"));
  }

  // Before compact headers existed, the class followed the mark word, and the length the class.
  const std::string type_key = data_key("oopDesc_klass_offset_in_bytes");
  if (!jvm.has("markWord::klass_shift") && !jvm.has(type_key)) {
    spec.type_offset = jvm.byte("oopDesc::_metadata._klass");
    spec.array_length_offset = static_cast<std::uint8_t>(spec.type_offset + spec.type_bytes);
    return;
  }
  spec.type_offset = jvm.byte(type_key);
  spec.array_length_offset = jvm.byte(data_key("arrayOopDesc_length_offset_in_bytes"));
  // A compact header keeps the class in the top bits of the mark word.
  if (spec.type_offset < 8) {
    spec.type_bit_offset =
        static_cast<std::uint8_t>(jvm.byte("markWord::klass_shift") - 8 * spec.type_offset);
  }
}

RefCodec refs_of(const JvmPrintout& jvm) {
  if (!jvm.flag("UseCompressedOops")) return RefCodec::raw();
  const Address base(jvm.word(data_key("Universe_narrow_oop_base")));
  return RefCodec::compressed(base, jvm.byte(data_key("Universe_narrow_oop_shift")));
}

void import_classes(const JvmPrintout& jvm, VmSpec& spec) {
  spec.layout_helper_offset = jvm.offset("Klass::_layout_helper");
  spec.super_check_offset_offset = jvm.offset("Klass::_super_check_offset");
  spec.element_type_offset = jvm.offset("ObjArrayKlass::_element_klass");
  spec.secondary_supers_offset = jvm.offset("Klass::_secondary_supers");
  spec.secondary_cache_offset = jvm.offset("Klass::_secondary_super_cache");
  spec.secondary_length_offset = jvm.offset("Array<Klass*>::_length");
  spec.secondary_data_offset = jvm.offset("Array<Klass*>::_data[0]");
}

}  // namespace

bool is_jvm_output(std::string_view text) {
  return mentions(text, JvmPrintout::kLineMark) || mentions(text, "JVMCI") ||
         mentions(text, "Runtime Environment") || mentions(text, "Java Virtual Machine");
}

VmSpec read_hotspot(std::string_view text) {
  if (!mentions(text, JvmPrintout::kLineMark)) refuse_missing_printout(text);
  const JvmPrintout jvm(text);
  VmSpec spec{.barrier = barrier_of(jvm), .refs = refs_of(jvm)};
  import_cards(jvm, spec);
  // A JVM that was built without G1 does not print its keys.
  if (spec.barrier == Barrier::kG1 || jvm.has("G1CardTable::g1_young_gen")) import_g1(jvm, spec);
  import_thread(jvm, spec);
  import_header(jvm, spec);
  import_classes(jvm, spec);
  return spec;
}

}  // namespace weir::detail
