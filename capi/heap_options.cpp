#include "capi/heap_options.h"

namespace weir::capi {
namespace {

constexpr std::uint64_t kKnownHeapFlags = std::uint64_t{2} * WEIR_HEAP_POISON - 1;
constexpr std::uint64_t kLatestPromotion = 16;
// Longer ones would overflow a clock of nanoseconds, and are as good as for ever.
constexpr std::uint64_t kLongestTimeoutMs = std::uint64_t{1} << 40;

RefCodec custom_tags(const weir_heap_options& given, RefEncoding encoding) {
  if (encoding == RefEncoding::kTagged) return RefCodec::tagged(given.tag_mask, given.tag_bits);
  if (encoding == RefEncoding::kTagged32) return RefCodec::tagged32(given.tag_mask, given.tag_bits);
  if (encoding != RefEncoding::kNanBox)
    detail::refuse("tag_mask needs refs to be \"tagged\", \"tagged32\" or \"nanbox\"");
  RefCodec codec = RefCodec::nanbox(given.tag_mask, given.tag_bits);
  codec.tag_range = given.tag_range;
  return codec;
}

void read_sizes(const weir_heap_options& given, HeapOptions& options) {
  if (given.max_bytes != 0) options.max_bytes = given.max_bytes;
  options.min_bytes = given.min_bytes;
  options.young_bytes = given.young_bytes;
  options.region_bytes = given.region_bytes;
  options.overhead_limit = saturated(given.overhead_limit);
}

void read_collector(const weir_heap_options& given, HeapOptions& options) {
  if (given.collector != nullptr) options.collector = parse_collector(given.collector);
  if (given.barrier != nullptr) options.barrier = parse_barrier(given.barrier);
  options.workers = saturated(given.workers);
  if (given.pause_target_us != 0)
    options.pause_target = std::chrono::microseconds(given.pause_target_us);
  if (given.promote_at > kLatestPromotion)
    detail::refuse("promote_at: ", given.promote_at, " is above ", kLatestPromotion);
  if (given.promote_at != 0) options.tenure_age = saturated(given.promote_at - 1);
  if (const std::uint64_t timeout = given.safepoint_timeout_ms; timeout != 0)
    options.safepoint_timeout =
        std::chrono::milliseconds(timeout <= kLongestTimeoutMs ? timeout : 0);
}

void read_encoding(const weir_heap_options& given, HeapOptions& options) {
  if (given.refs != nullptr) options.refs = parse_ref_encoding(given.refs);
  if (given.tag_mask != 0) options.tags = custom_tags(given, options.refs);
  if (given.tag_range != 0 && (!options.tags || options.refs != RefEncoding::kNanBox))
    detail::refuse("tag_range needs a tag_mask, and refs to be \"nanbox\"");
  options.cleared_weak = Value(given.cleared_weak);
}

void read_callbacks(const weir_heap_options& given, HeapOptions& options) {
  void* const context = given.context;
  if (const auto callback = given.on_exhaustion) {
    options.on_exhaustion = [callback, context](const Exhaustion& exhaustion) {
      return callback(context, to_c(exhaustion.mutator), exhaustion.size_bytes);
    };
  }
  if (const auto log = given.log)
    options.log = [log, context](std::string_view line) { log(context, line.data(), line.size()); };
}

void read_flags(std::uint64_t flags, HeapOptions& options) {
  if (flags > kKnownHeapFlags) detail::refuse("flags has an unknown bit");
  const auto has = [&](std::uint64_t flag) { return (flags & flag) != 0; };
  options.verify = has(WEIR_HEAP_VERIFY);
  options.conservative_stacks = has(WEIR_HEAP_CONSERVATIVE_STACKS);
  options.manual_marking = has(WEIR_HEAP_MANUAL_MARKING);
  options.pretouch = has(WEIR_HEAP_PRETOUCH);
  options.huge_pages = !has(WEIR_HEAP_NO_HUGE_PAGES);
  options.fixed_mappings = !has(WEIR_HEAP_NO_FIXED_MAPPINGS);
}

StressOptions stress_of(const weir_heap_options& given) {
  StressOptions stress =
      (given.flags & WEIR_HEAP_STRESS) != 0 ? StressOptions::all() : StressOptions();
  stress.always_move |= (given.flags & WEIR_HEAP_ALWAYS_MOVE) != 0;
  stress.poison |= (given.flags & WEIR_HEAP_POISON) != 0;
  if (given.collect_every != 0) stress.collect_every = saturated(given.collect_every);
  stress.promote_every = saturated(given.promote_every);
  if (given.copy_limit_objects != 0) stress.copy_limit_objects = given.copy_limit_objects;
  if (given.work_stack_entries != 0)
    stress.work_stack_entries = saturated(given.work_stack_entries);
  return stress;
}

}  // namespace

HeapOptions heap_options(const weir_heap_options& given) {
  HeapOptions options{.stress = stress_of(given)};
  read_sizes(given, options);
  read_collector(given, options);
  read_encoding(given, options);
  read_callbacks(given, options);
  read_flags(given.flags, options);
  return options;
}

}  // namespace weir::capi
