#include "jit/code/code_pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <exception>

#include "weir/operands.h"

namespace weir::detail {
namespace {

// Mending copies the whole range, so this many seams share its cost.
constexpr std::size_t kMostSeamsPerMib = 32;
constexpr std::size_t kFewSeamsPerMib = 2;

CodeSpan pages_round(CodeSpan bytes) {
  const Address start(align_down(bytes.start.bits(), page_bytes()));
  return {start, align_up(bytes.end() - start, page_bytes())};
}

void flush_instruction_cache(CodeSpan bytes) {
  __builtin___clear_cache(bytes.start.as<char>(), bytes.end().as<char>());
}

}  // namespace

CodePages::CodePages(CodeMapper& mapper, CodeSpan range)
    : mapper_(mapper),
      range_(range),
      granules_(range.size_bytes / kGranuleBytes),
      seams_(range.size_bytes / page_bytes()) {}

// ---- Blocks

// Code is written for its final address, so a sandbox that forbids moves must be found first.
bool CodePages::can_share_pages() {
  if (!can_move_) {
    const CodeMapping place(mapper_, page_bytes(), PROT_READ);
    can_move_ = CodeMapping(mapper_, page_bytes(), PROT_READ).move_to(place.start());
  }
  return *can_move_;
}

std::optional<CodeSpan> CodePages::take(Address from, std::size_t size_bytes) {
  const bool needs_own_pages = used_bytes() != 0 && !can_share_pages();
  const std::size_t alignment = needs_own_pages ? page_bytes() : kGranuleBytes;
  size_bytes = align_up(size_bytes, alignment);
  const std::optional<std::size_t> first =
      granules_.find(granule_at(from), size_bytes / kGranuleBytes, alignment / kGranuleBytes);
  if (!first) return std::nullopt;
  granules_.take(*first, size_bytes / kGranuleBytes);
  return CodeSpan{range_.start + *first * kGranuleBytes, size_bytes};
}

void CodePages::give_back(CodeSpan block) noexcept {
  granules_.give_back(granule_at(block.start), block.size_bytes / kGranuleBytes);
  const CodeSpan pages = pages_round(block);
  const Address begin = pages.start + (is_free(pages.start, block.start) ? 0 : page_bytes());
  const Address end = pages.end() - (is_free(block.end(), pages.end()) ? 0 : page_bytes());
  if (begin < end) mapper_.discard(begin, end - begin);
}

// ---- Writing

void CodePages::protect(CodeSpan pages, int protection) {
  if (!mapper_.protect(pages.start, pages.size_bytes, protection))
    throw_memory_refused("mprotect", pages.size_bytes);
}

void CodePages::replace(CodeSpan pages, CodeSpan part, const Edit& edit) {
  CodeMapping copy(mapper_, pages.size_bytes, PROT_READ | PROT_WRITE);
  const auto in_copy = [&](Address address) { return copy.start() + (address - pages.start); };
  const auto for_each_used_page = [&](const auto& visit) {
    for (Address page = pages.start; page < pages.end(); page = page + page_bytes()) {
      if (!is_free(page, page + page_bytes())) visit(page);
    }
  };
  for_each_used_page(
      [&](Address page) { std::memcpy(in_copy(page).as<void>(), page.as<void>(), page_bytes()); });
  edit({in_copy(part.start).as<std::uint8_t>(), part.size_bytes});
  protect({copy.start(), pages.size_bytes}, PROT_READ | PROT_EXEC);
  for_each_used_page([&](Address page) { flush_instruction_cache({in_copy(page), page_bytes()}); });
  if (!copy.move_to(pages.start)) {
    can_move_.reset();
    throw_memory_refused("mremap", pages.size_bytes);
  }
  for_each_used_page([&](Address page) { flush_instruction_cache({page, page_bytes()}); });
  note_seams(pages);
}

void CodePages::fill(CodeSpan block, std::span<const std::uint8_t> bytes) {
  const CodeSpan pages = pages_round(block);
  if (is_free(pages.start, block.start) && is_free(block.end(), pages.end())) {
    protect(pages, PROT_READ | PROT_WRITE);
    std::ranges::copy(bytes, block.start.as<std::uint8_t>());
    protect(pages, PROT_READ | PROT_EXEC);
    flush_instruction_cache(block);
    note_seams(pages);
  } else {
    replace(pages, block,
            [&](std::span<std::uint8_t> to) { std::ranges::copy(bytes, to.begin()); });
  }
  // On x86-64, a core that is told of new code by a store cannot hold older instructions for it.
  if (kHostIsa != Isa::kX64) mapper_.synchronize_cores();
  mend_if_above(kMostSeamsPerMib);
}

void CodePages::rewrite(CodeSpan part, const Edit& edit) {
  replace(pages_round(part), part, edit);
  mapper_.synchronize_cores();
  mend_if_above(kMostSeamsPerMib);
}

// ---- Seams

void CodePages::note_seams(CodeSpan pages) {
  const std::size_t first = (pages.start - range_.start) / page_bytes();
  const std::size_t last = first + pages.size_bytes / page_bytes();
  for (const std::size_t seam : {first, last}) {
    if (seam != 0 && seam != seams_.size() && seams_.is_free(seam, seam + 1)) seams_.take(seam, 1);
  }
}

void CodePages::mend() noexcept { mend_if_above(kFewSeamsPerMib); }

void CodePages::mend_if_above(std::size_t seams_per_mib) noexcept {
  if (seams_.taken_count() <= seams_per_mib * std::max<std::size_t>(range_.size_bytes >> 20, 1))
    return;
  try {
    if (!can_share_pages()) return;
    replace(range_, {range_.start}, [](std::span<std::uint8_t>) {});
    seams_.clear();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next write tries again
  }
}

}  // namespace weir::detail
