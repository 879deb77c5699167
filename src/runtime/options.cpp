#include "src/runtime/options.h"

#include <algorithm>
#include <bit>

#include "src/base/cores.h"
#include "src/base/machine.h"
#include "src/runtime/collectors.h"
#include "weir/detail/barrier_traits.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

constexpr std::uint64_t kMinRegionBytes = 16 << 10;
constexpr std::uint64_t kMaxRegionBytes = 32 << 20;
constexpr std::uint64_t kMinRegions = 4;
constexpr std::uint64_t kMaxRegions = 1 << 20;
constexpr std::uint64_t kMaxHeapBytes = std::uint64_t{1} << 40;
constexpr std::uint64_t kMaxCompressedBytes = (std::uint64_t{32} << 30) - kMaxRegionBytes;
constexpr std::uint64_t kMaxTagged32Bytes = 4 * kGiB - kMaxRegionBytes;
constexpr std::uint32_t kMaxWorkers = 256;
// More would mostly wait for memory, and for each other.
constexpr std::uint32_t kMaxDefaultWorkers = 8;
constexpr std::uint64_t kDefaultMinBytes = 32 * kMiB;

// A few hundred regions, of at most 1 MiB until there would be tens of thousands.
std::uint64_t default_region_bytes(std::uint64_t max_bytes) {
  const std::uint64_t usual =
      std::clamp<std::uint64_t>(std::bit_floor(max_bytes) >> 8, kMinRegionBytes, 1 << 20);
  return std::max(usual, std::bit_ceil(max_bytes) >> 15);
}

void complete_sizes(HeapOptions& options) {
  if (options.max_bytes < kMinRegions * kMinRegionBytes || options.max_bytes > kMaxHeapBytes) {
    refuse("max_bytes: ", options.max_bytes, " is not from 64 KiB to 1 TiB");
  }
  if (options.min_bytes > options.max_bytes) {
    refuse("min_bytes: ", options.min_bytes, " is above max_bytes, ", options.max_bytes);
  }
  if (options.young_bytes > options.max_bytes) {
    refuse("young_bytes: ", options.young_bytes, " is above max_bytes, ", options.max_bytes);
  }

  std::uint64_t& region = options.region_bytes;
  if (region == 0) region = default_region_bytes(options.max_bytes);
  if (!std::has_single_bit(region) || region < kMinRegionBytes || region > kMaxRegionBytes) {
    refuse("region_bytes: ", region, " is not a power of two from 16 KiB to 32 MiB");
  }
  if (options.max_bytes < kMinRegions * region || options.max_bytes > kMaxRegions * region) {
    refuse("region_bytes: max_bytes must hold from ", kMinRegions, " to ", kMaxRegions,
           " regions of ", region, " bytes");
  }

  options.max_bytes = align_up(options.max_bytes, region);
  if (options.min_bytes == 0) options.min_bytes = kDefaultMinBytes;
  options.min_bytes =
      std::clamp(align_up(options.min_bytes, region), kMinRegions * region, options.max_bytes);
}

void complete_encoding(HeapOptions& options) {
  if (options.tags) {
    if (!options.tags->has_tags())
      refuse("tags: must be RefCodec::tagged, tagged32, nanbox or nanbox47");
    options.refs = options.tags->encoding;
  }
  if (options.refs > RefEncoding::kTagged32) refuse("refs: not one of the encodings");
  if (options.refs == RefEncoding::kCompressed && options.max_bytes > kMaxCompressedBytes) {
    refuse("max_bytes: ", options.max_bytes, " is beyond the ", kMaxCompressedBytes,
           " that compressed references reach");
  }
  if (options.refs == RefEncoding::kTagged32 && options.max_bytes > kMaxTagged32Bytes) {
    refuse("max_bytes: ", options.max_bytes, " is beyond the ", kMaxTagged32Bytes,
           " that tagged32 references reach");
  }
}

void complete_collector(HeapOptions& options) {
  const CollectorTraits& collector = traits_of(options.collector);
  if (!options.barrier) options.barrier = collector.default_barrier;
  if (!is_preset(*options.barrier)) refuse("barrier: not one of the presets");
  if (collector.marks_concurrently && !has_satb(*options.barrier)) {
    refuse("barrier: ", name_of(*options.barrier), " has no SATB part, which ", collector.name,
           " needs; use g1 or g1-lean");
  }
  if (options.manual_marking && !collector.marks_concurrently)
    refuse("manual_marking: needs low-pause");

  if (options.workers == 0) options.workers = std::min(usable_cores(), kMaxDefaultWorkers);
  if (options.workers > kMaxWorkers) {
    refuse("workers: ", options.workers, " is above ", kMaxWorkers);
  }
  if (options.pause_target.count() <= 0) refuse("pause_target: must be above 0");
  if (options.safepoint_timeout.count() < 0) refuse("safepoint_timeout: must not be negative");
  if (options.tenure_age.value_or(0) > Header::kMaxAge) {
    refuse("tenure_age: ", *options.tenure_age, " is above ", Header::kMaxAge);
  }
  if (options.stress.work_stack_entries.value_or(2) < 2) {
    refuse("stress.work_stack_entries: must be at least 2");
  }
}

}  // namespace

HeapOptions complete_options(HeapOptions options) {
  require_supported_processor();
  complete_sizes(options);
  complete_encoding(options);
  complete_collector(options);
  return options;
}

void check_cleared_weak(Value cleared, const RefCodec& codec) {
  if (codec.is_ref(cleared))
    refuse("cleared_weak: ", hex(cleared.bits()), " is a reference under this encoding");
  if (codec.decode(codec.encode(cleared)) != cleared)
    refuse("cleared_weak: ", hex(cleared.bits()), " does not fit in a slot");
}

}  // namespace weir::detail
