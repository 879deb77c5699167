#include "capi/fragment_links.h"

#include <algorithm>
#include <cstring>

#include "capi/fragment.h"
#include "weir/detail/alignment.h"

namespace weir::capi {
namespace {

constexpr bool kHostIsX64 = kHostIsa == Isa::kX64;
constexpr std::uint32_t kInstructionAlignment = kHostIsX64 ? 1 : 4;
constexpr std::uint32_t kCallBytes = kHostIsX64 ? 5 : 4;
constexpr std::uint32_t kLoadBytes = kHostIsX64 ? 7 : 4;
constexpr std::uint32_t kWordBytes = 8;

// ud2, or udf, and then words for whoever meets it in a debugger.
constexpr Marker kMarker =
    kHostIsX64 ? Marker{0x0f, 0x0b, 'w', 'e', 'i', 'r', ':', 'l', 'o', 'a', 'd', '!'}
               : Marker{'w', 'e', 0, 0, 'i', 'r', ':', 'l', 'o', 'a', 'd', '!'};

constexpr std::uint32_t stub_bytes(bool is_call) { return is_call ? detail::kCallStubBytes : 0; }

class Linker {
 public:
  Linker(std::span<const std::uint8_t> code, const detail::SharedSpace& space)
      : space_(space), code_{.bytes = {code.begin(), code.end()}} {}

  void add(const weir_placement& placement) {
    const Fragment& fragment = fragment_of(placement);
    if (fragment.space && fragment.space.get() != &space_) {
      detail::refuse("the fragment at offset ", placement.offsets[WEIR_HOT],
                     " calls the thunks of another code space");
    }
    for (const PendingThunkCall& call : fragment.thunk_calls) {
      const std::uint32_t offset = placement.offsets[call.part] + call.offset;
      std::ranges::copy(call.covered, marked(offset, kMarker.size(), placement));
      code_.links.thunk_calls.push_back({offset + kCallBytes, call.thunk});
    }
    if (fragment.site) add_site(fragment, placement);
  }

  LinkableCode finish() {
    if (const auto left = std::ranges::search(code_.bytes, kMarker)) {
      detail::refuse("the fragment around offset ", left.begin() - code_.bytes.begin(),
                     " is a patch site or calls a code space's thunks, but is missing from "
                     "code->placements");
    }
    std::ranges::sort(code_.links.sites, {}, &detail::CodeLinks::Site::id);
    return std::move(code_);
  }

 private:
  // The bytes at `offset`, which must be the first `size_bytes` of a marker.
  std::uint8_t* marked(std::uint32_t offset, std::size_t size_bytes,
                       const weir_placement& placement) {
    std::uint8_t* const place = &code_.bytes[offset];
    if (offset % kInstructionAlignment != 0 ||
        !std::equal(place, place + size_bytes, kMarker.begin())) {
      detail::refuse("the fragment whose placement has the offsets ", placement.offsets[WEIR_HOT],
                     " and ", placement.offsets[WEIR_COLD],
                     " is not there, has been changed, or is misaligned");
    }
    return place;
  }

  void add_site(const Fragment& fragment, const weir_placement& placement) {
    const auto& [is_call, first_value, use] = *fragment.site;
    const auto [hot, cold] = placement.offsets;
    const auto use_end = static_cast<std::uint32_t>(hot + fragment.size_bytes[WEIR_HOT]);
    const auto use_begin = static_cast<std::uint32_t>(use_end - use.size());
    std::ranges::copy(use, marked(use_begin, use.size(), placement));
    std::fill_n(marked(cold, kMarker.size(), placement), kMarker.size(), 0);

    // Loaded code starts at a multiple of the word's size.
    const auto stub = static_cast<std::uint32_t>(detail::align_up(cold, kWordBytes));
    const std::uint32_t word = stub + stub_bytes(is_call);
    if (is_call) std::ranges::copy(detail::call_stub(kHostIsa), &code_.bytes[stub]);
    std::memcpy(&code_.bytes[word], &first_value, kWordBytes);

    // link() aims every other use. This one's distance is where a conditional branch has it.
    if (!kHostIsX64 && !is_call) {
      std::uint32_t load = 0;
      std::memcpy(&load, use.data(), sizeof load);
      load = relocated(WEIR_A64_BRANCH19, load, std::int64_t{word} - use_begin);
      std::memcpy(&code_.bytes[use_begin], &load, sizeof load);
    }
    code_.links.sites.push_back({site_id(hot, is_call), is_call, stub, {use_end}});
  }

  const detail::SharedSpace& space_;
  LinkableCode code_;
};

}  // namespace

// A site always raises sp after its call, and no branch leads there.
void defer_thunk_call(Fragment& fragment, std::uint32_t part, std::uint32_t end, Address thunk) {
  PendingThunkCall call{part, end - kCallBytes, thunk, kMarker};
  if (call.offset + kMarker.size() > fragment.size_bytes[part]) {
    detail::fatal("a call of a thunk is too near the end of its fragment");
  }
  std::swap_ranges(call.covered.begin(), call.covered.end(),
                   fragment.part_bytes(part) + call.offset);
  fragment.thunk_calls.push_back(call);
}

void defer_site(Fragment& fragment, bool is_call) {
  std::vector<std::uint8_t>& buffer = fragment.buffer;
  const std::size_t hot_bytes = fragment.size_bytes[WEIR_HOT];
  const std::uint32_t use_bytes = is_call ? kCallBytes : kLoadBytes;
  std::uint8_t* const use = &buffer[hot_bytes - use_bytes];
  fragment.site = {is_call, 0, {use, use + use_bytes}};
  std::memcpy(&fragment.site->first_value, &buffer[buffer.size() - kWordBytes], kWordBytes);
  std::copy_n(kMarker.begin(), use_bytes, use);

  constexpr std::uint32_t kMostPaddingBytes = kWordBytes - kInstructionAlignment;
  static_assert(kMostPaddingBytes + kWordBytes >= kMarker.size());
  const std::uint32_t cold_bytes = kMostPaddingBytes + stub_bytes(is_call) + kWordBytes;
  buffer.resize(hot_bytes);
  buffer.insert(buffer.end(), kMarker.begin(), kMarker.end());
  buffer.resize(hot_bytes + cold_bytes);
  fragment.size_bytes[WEIR_COLD] = cold_bytes;
  for (const std::size_t part : {WEIR_HOT, WEIR_COLD})
    fragment.bytes[part] = fragment.part_bytes(part);
  // The emitter's range for the site starts the cold part.
  fragment.thunks.front().end = cold_bytes;
}

void check_need_no_loading(std::span<const weir_placement> placements) {
  for (const weir_placement& placement : placements) {
    const Fragment& fragment = fragment_of(placement);
    if (!fragment.site && !fragment.space) continue;
    detail::refuse("the fragment at offset ", placement.offsets[WEIR_HOT],
                   fragment.site ? " is a patch site" : " calls a code space's thunks",
                   ", so the code cannot run where it is: use weir_load_code");
  }
}

LinkableCode make_linkable(std::span<const std::uint8_t> code,
                           std::span<const weir_placement> placements,
                           const detail::SharedSpace& space) {
  Linker linker(code, space);
  for (const weir_placement& placement : placements) linker.add(placement);
  return linker.finish();
}

}  // namespace weir::capi
