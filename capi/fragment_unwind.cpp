// Unwind data for code that a caller has pasted together from fragments, or laid out itself.
#include <algorithm>
#include <map>

#include "capi/bridge.h"
#include "capi/fragment.h"
#include "capi/frame_layout.h"
#include "jit/code/unwind_rows.h"

namespace weir::capi {
namespace {

class Pieces {
 public:
  Pieces(const CodeInfo& code, const weir_code& given)
      : code_(code), given_(given), info_{code.isa, code.fingerprint, code.size_bytes} {
    for (const weir_placement& placement :
         list(given.placements, given.placement_count, "code->placements")) {
      add_parts(placement);
    }
  }

  CodeInfo finish() {
    for (const CodeRange& range : code_.ranges) divide(range);
    detail::add_unwind_rows(info_, std::move(steps_));
    // The rows of a cold part start at the byte before it.
    for (std::size_t i = 1; i < info_.ranges.size(); i++) {
      const CodeRange& next = info_.ranges[i];
      if (next.frame && !next.unwind.is_entry && next.begin == info_.ranges[i - 1].end)
        info_.ranges[i - 1].unwind.has_last_byte = false;
    }
    return std::move(info_);
  }

 private:
  struct Part {
    const Fragment* fragment;
    const CodeRange* range;
    std::uint32_t end;
    bool is_cold;
    std::uint32_t hot_offset;
  };

  const CodeRange& range_around(std::uint32_t begin, std::uint64_t end) const {
    const auto range = std::ranges::upper_bound(code_.ranges, begin, {}, &CodeRange::end);
    if (range == code_.ranges.end() || begin < range->begin || end > range->end) {
      detail::refuse("the part of a fragment at offset ", begin, " does not lie within one range");
    }
    return *range;
  }

  std::optional<weir_frame_layout> own_layout(const CodeRange& range) const {
    return given_layout(given_, static_cast<std::size_t>(&range - code_.ranges.data()));
  }

  void add_parts(const weir_placement& placement) {
    const Fragment* const fragment = &fragment_of(placement);
    for (const std::size_t part : {WEIR_HOT, WEIR_COLD}) {
      if (fragment->size_bytes[part] == 0) continue;
      const std::uint32_t begin = placement.offsets[part];
      const CodeRange& range = range_around(begin, begin + fragment->size_bytes[part]);
      const auto end = static_cast<std::uint32_t>(begin + fragment->size_bytes[part]);
      const auto next = parts_.lower_bound(begin);
      if ((next != parts_.end() && next->first < end) ||
          (next != parts_.begin() && std::prev(next)->second.end > begin)) {
        detail::refuse("the part of a fragment at offset ", begin, " overlaps another");
      }
      parts_.emplace(begin,
                     Part{fragment, &range, end, part == WEIR_COLD, placement.offsets[WEIR_HOT]});
      if (fragment->is_prologue) {
        if (own_layout(range))
          detail::refuse("code range '", range.name, "' has a layout, and a prologue of Weir's");
        std::uint32_t& first = first_prologues_.try_emplace(&range, begin).first->second;
        first = std::min(first, begin);
      }
      for (const auto& [offset, step] : fragment->steps[part]) {
        steps_.push_back({begin + offset, step});
      }
    }
  }

  // A frame is known if it has a layout, or from its prologue on if that is a fragment. Otherwise
  // the caller builds it, by steps that Weir cannot see, and this gives null.
  const FrameLayout* frame_at(const CodeRange& range, std::uint32_t offset) const {
    if (own_layout(range)) return &*range.frame;
    const auto prologue = first_prologues_.find(&range);
    if (prologue == first_prologues_.end() || offset < prologue->second) return nullptr;
    return range.frame ? &*range.frame : nullptr;
  }

  // Each piece costs a symbol and an unwind entry, so one that only continues the last extends it.
  void add_piece(const std::string& name, std::uint32_t begin, std::uint32_t end,
                 const FrameLayout* frame) {
    if (begin == end) return;
    if (open_frame_ == frame && info_.ranges.back().end == begin &&
        info_.ranges.back().name == name) {
      info_.ranges.back().end = end;
      return;
    }
    info_.ranges.push_back({name, begin, begin, end});
    if (frame != nullptr) info_.ranges.back().frame = *frame;
    open_frame_ = frame;
  }

  // The caller's own code, with the hot parts in it.
  void add_hot_piece(const CodeRange& range, std::uint32_t begin, std::uint32_t end) {
    const std::optional<weir_frame_layout> layout = own_layout(range);
    if (!layout || begin == end) return add_piece(range.name, begin, end, frame_at(range, begin));
    CodeRange& piece =
        info_.ranges.emplace_back(CodeRange{range.name, begin, begin, end, range.frame});
    piece.unwind.has_last_byte = true;
    add_row_steps(*layout, range.begin, piece, steps_);
    open_frame_.reset();
  }

  void add_cold_part(std::uint32_t begin, const Part& part) {
    const std::vector<CodeRange>& thunks = part.fragment->thunks;
    add_piece(part.range->name, begin, thunks.empty() ? part.end : begin + thunks.front().begin,
              frame_at(range_around(part.hot_offset, part.hot_offset), part.hot_offset));
    for (const CodeRange& thunk : thunks) {
      // The stubs of patch sites have no steps, and all have the same frame.
      if (!part.fragment->site) open_frame_.reset();
      add_piece(thunk.name, begin + thunk.begin, begin + thunk.end,
                part.fragment->site ? site_frame(*thunk.frame) : &*thunk.frame);
    }
  }

  const FrameLayout* site_frame(const FrameLayout& frame) {
    if (first_site_frame_ == nullptr) first_site_frame_ = &frame;
    return first_site_frame_;
  }

  void divide(const CodeRange& range) {
    std::uint32_t done = range.begin;
    for (auto at = parts_.lower_bound(done); at != parts_.end() && at->first < range.end; ++at) {
      const auto& [begin, part] = *at;
      if (!part.is_cold && !part.fragment->is_prologue) continue;
      add_hot_piece(range, done, begin);
      part.is_cold ? add_cold_part(begin, part) : open_frame_.reset();
      done = part.is_cold ? part.end : begin;
    }
    add_hot_piece(range, done, range.end);
  }

  const CodeInfo& code_;
  const weir_code& given_;
  CodeInfo info_;
  std::map<std::uint32_t, Part> parts_;  // by offset
  std::map<const CodeRange*, std::uint32_t> first_prologues_;
  std::vector<detail::PlacedStep> steps_;
  std::optional<const FrameLayout*> open_frame_;  // the last piece's, if that may be extended
  const FrameLayout* first_site_frame_ = nullptr;
};

}  // namespace

CodeInfo unwind_info_of(const CodeInfo& info, const weir_code& code) {
  return Pieces(info, code).finish();
}

}  // namespace weir::capi
