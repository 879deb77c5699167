// Callable stubs, and the frames and stack maps of the caller's own code.
#include <algorithm>

#include "capi/emitting.h"
#include "capi/fragment.h"
#include "capi/fragment_links.h"
#include "capi/frame_layout.h"
#include "jit/code/unwinders.h"
#include "stubs/recipes.h"

using namespace weir::capi;

struct weir_stub {
  weir::Code code;
};

namespace weir::capi {
namespace {

// A weir_frame does not say how many arguments it receives, so its stack maps do.
Location incoming_of(std::int32_t offset, std::uint32_t return_offset, CodeInfo& info) {
  const auto range = std::ranges::lower_bound(info.ranges, return_offset, {}, &CodeRange::end);
  if (range == info.ranges.end() || !range->frame) {
    detail::refuse("the stack map at offset ", return_offset,
                   " lists an incoming argument, but is in no range that has a frame");
  }
  if (offset < 0 || offset % 8 != 0 || std::int64_t{offset} >= detail::kMaxFrameBytes) {
    detail::refuse("the stack map at offset ", return_offset, " lists an incoming argument at ",
                   offset, ", which is not a multiple of 8 below ", detail::kMaxFrameBytes);
  }
  FrameLayout& frame = *range->frame;
  const bool is_from_sp = !frame.locals_register.is_valid();
  if (frame.cfa_register != (is_from_sp ? detail::kHostTraits.sp : frame.locals_register)) {
    detail::refuse("the stack map at offset ", return_offset,
                   " lists an incoming argument, so its locals must count from the cfa_register");
  }
  if (is_from_sp)
    frame.incoming_bytes = std::max(frame.incoming_bytes, static_cast<std::uint32_t>(offset) + 8);
  return Location::stack(frame.cfa_offset + offset);
}

Location location_of(weir_location location, std::uint32_t return_offset, CodeInfo& info) {
  if (location.reg == WEIR_INCOMING) return incoming_of(location.stack_offset, return_offset, info);
  return from_c(location);
}

void add_live(StackMap& map, const weir_live& live, CodeInfo& info) {
  const Location location = location_of(live.location, map.return_offset, info);
  switch (live.kind) {
    case WEIR_LIVE_REF:
      return map.refs.push_back(location);
    case WEIR_LIVE_VALUE:
      return map.values.push_back(location);
    case WEIR_LIVE_DERIVED:
      return map.derived.push_back({location, location_of(live.base, map.return_offset, info)});
    case WEIR_LIVE_DATA:
      return map.data.push_back(location);
    case WEIR_LIVE_THREAD:
      // A map keeps its thread register in no extra memory.
      if (map.thread_register.is_valid() || !location.reg.is_valid())
        return map.thread_copies.push_back(location);
      map.thread_register = location.reg;
      return;
    case WEIR_LIVE_LANDING_FLAG:
      if (map.landing_flag || !map.landing_offset) {
        detail::refuse("the stack map at offset ", map.return_offset,
                       " has two landing flags, or one and no landing offset");
      }
      map.landing_flag = location;
      return;
    default:
      detail::refuse("the stack map at offset ", map.return_offset, " has an unknown kind");
  }
}

StackMap stack_map_of(const weir_code& code, std::size_t index, CodeInfo& info) {
  const weir_stack_map& given = code.stack_maps[index];
  StackMap map{given.return_offset};
  if (code.site_words != nullptr && code.site_words[index] != 0)
    map.site_word = code.site_words[index];
  if (code.landing_offsets != nullptr && code.landing_offsets[index] != 0)
    map.landing_offset = code.landing_offsets[index];

  for (const weir_live& live : list(given.live, given.live_count, "a stack map's live")) {
    if (map.landing_offset && live.location.reg == 0) {
      detail::refuse("the stack map at offset ", map.return_offset,
                     " lists register 0, but its landing pad gets its word there");
    }
    add_live(map, live, info);
  }
  return map;
}

// For unwinders, gdb and perf.
void describe(const weir_code& code, CodeInfo info, weir_registration& registration) {
  const Uncancellable uncancellable;  // it may write perf's files
  if (code.eh_frame == nullptr) {
    info = unwind_info_of(info, code);
  } else {
    if (code.placement_count != 0)
      detail::refuse("code->eh_frame cannot describe placed fragments: give the layouts rows");
    registration.kept = std::make_shared<detail::ForeignFrames>(
        std::span(static_cast<const std::uint8_t*>(code.eh_frame), code.eh_frame_bytes));
    for (CodeRange& range : info.ranges) range.frame.reset();
    info.stack_maps.clear();
  }
  registration.unwind_data = Code::adopt(Address::of(code.start), std::move(info));
}

}  // namespace

CodeInfo code_info_of(const weir_code& code, const detail::Builder& builder) {
  if (code.size_bytes > INT32_MAX) detail::refuse("the code is larger than 2 GiB");
  CodeInfo info{kHostIsa, code.fingerprint, static_cast<std::uint32_t>(code.size_bytes)};
  for (const weir_code_range& given : list(code.ranges, code.range_count, "code->ranges")) {
    CodeRange& range = info.ranges.emplace_back(
        CodeRange{required(given.name, "a range's name"), given.begin, given.begin, given.end});
    if (const auto layout = given_layout(code, info.ranges.size() - 1)) {
      if (given.frame.size_bytes != 0)
        detail::refuse("code range '", range.name, "' has both a frame and a layout");
      range.frame = frame_layout_of(*layout, range);
    } else if (given.frame.size_bytes != 0) {
      check_frame(builder, frame_of(given.frame));
      range.frame = layout_of(frame_of(given.frame), builder.target());
    }
    range.is_mapped = range.frame.has_value();
  }
  const auto maps = list(code.stack_maps, code.stack_map_count, "code->stack_maps");
  for (std::size_t i = 0; i < maps.size(); i++)
    info.stack_maps.push_back(stack_map_of(code, i, info));
  return info;
}

}  // namespace weir::capi

weir_status weir_stub_new(weir_heap* heap, const weir_recipe* recipe, weir_stub** stub) {
  return guarded_wait([&] {
    weir_stub*& result = output(stub, "stub");
    const auto emitter = make_emitter(required(heap, "heap")->heap.config(), {});
    emitter->emit_callable(stub_of(recipe, heap->heap.config()));
    weir::Code code = emitter->finish();
    code.attach(heap->heap);
    result = new weir_stub{std::move(code)};
  });
}

weir_function weir_stub_function(const weir_stub* stub) { return stub->code.entry<void()>(); }

void weir_stub_free(weir_stub* stub) {
  const Uncancellable uncancellable;
  delete stub;
}

weir_status weir_register_code(weir_heap* heap, const weir_code* code,
                               weir_registration** registration) {
  return guarded([&] {
    weir_registration*& result = output(registration, "registration");
    const weir_code given = current(code, "code");
    const auto emitter = make_emitter(required(heap, "heap")->heap.config(), {});
    weir::CodeInfo info = code_info_of(given, emitter->builder());
    const weir::Address start = weir::Address::of(given.start);
    const auto placements = list(given.placements, given.placement_count, "code->placements");
    check_need_no_loading(placements);
    weir_registration made{.registration = heap->heap.register_code(start, info)};
    if (!placements.empty() || given.layouts != nullptr || given.eh_frame != nullptr)
      describe(given, std::move(info), made);
    result = new weir_registration(std::move(made));
  });
}
