#include "jit/code/code_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "jit/code/frame_groups.h"
#include "jit/code/gdb_object.h"
#include "jit/code/immortal.h"
#include "jit/code/loader_lock.h"
#include "jit/code/unwinders.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

constexpr std::size_t kChunkBytes = 1 << 20;
constexpr std::size_t kLeastChunkBytes = 64 << 10;  // a multiple of every page size
// The blocks that start within so many bytes share an object file, which each change rewrites.
constexpr std::size_t kGdbWindowBytes = 8 << 10;

struct CommonPool {
  CodeMapper* mapper;
  bool groups_frames;
  std::weak_ptr<CodePool> pool;
};
// Under the loader's lock.
constinit Immortal<std::vector<CommonPool>> common_pools;

}  // namespace

struct CodePool::Chunk {
  Chunk(CodeMapper& mapper, std::unique_ptr<CodeMapping> own, CodeSpan range, bool groups_frames)
      : mapping(std::move(own)),
        pages(mapper, range),
        names((range.size_bytes + kGdbWindowBytes - 1) / kGdbWindowBytes) {
    if (groups_frames && FrameGroups::suit_libgcc()) groups.emplace(range);
  }

  GdbObject& names_at(Address address) {
    return names[(address - pages.range().start) / kGdbWindowBytes];
  }

  std::unique_ptr<CodeMapping> mapping;  // null within a reservation
  CodePages pages;
  std::vector<GdbObject> names;
  std::optional<FrameGroups> groups;
  std::map<Address, FrameRegistration> ungrouped;
};

CodePool::Reservation::Reservation(CodeMapper& mapper, std::size_t size_bytes)
    : mapping(mapper, size_bytes, PROT_READ), pages(size_bytes / page_bytes()) {}

CodePool::CodePool(CodeMapper& mapper, bool groups_frames)
    : mapper_(mapper), groups_frames_(groups_frames), chunk_bytes_(kChunkBytes) {}

// No block spans two chunks, so in a small range they are smaller.
CodePool::CodePool(CodeMapper& mapper, std::size_t max_bytes)
    : mapper_(mapper),
      groups_frames_(true),
      chunk_bytes_(
          std::clamp(align_up(max_bytes / 8, kLeastChunkBytes), kLeastChunkBytes, kChunkBytes)),
      reservation_(std::in_place, mapper, max_bytes) {}

CodePool::~CodePool() = default;

std::shared_ptr<CodePool> CodePool::common(CodeMapper& mapper, bool has_all_unwind_data) {
  const auto lock = lock_loader();
  std::vector<CommonPool>& pools = common_pools.value;
  for (const CommonPool& known : pools) {
    if (known.mapper != &mapper || known.groups_frames != has_all_unwind_data) continue;
    if (std::shared_ptr<CodePool> pool = known.pool.lock()) return pool;
  }
  std::erase_if(pools, [](const CommonPool& known) { return known.pool.expired(); });
  auto pool = std::make_shared<CodePool>(mapper, has_all_unwind_data);
  pools.push_back({&mapper, has_all_unwind_data, pool});
  return pool;
}

std::size_t CodePool::count_used_bytes() const {
  std::size_t total = 0;
  for (const auto& [start, chunk] : chunks_) total += chunk->pages.used_bytes();
  return total;
}

std::size_t CodePool::used_bytes() const {
  const auto lock = lock_loader();
  return count_used_bytes();
}

CodePool::Chunk& CodePool::chunk_at(Address address) const {
  return *std::prev(chunks_.upper_bound(address))->second;
}

// ---- Taking

void CodePool::open(Chunk& chunk) noexcept {
  if (open_ == &chunk) return;
  drop_open_if_empty();
  if (open_ != nullptr) {
    open_->pages.mend();
    if (open_->groups) open_->groups->merge();
  }
  open_ = &chunk;
}

std::optional<CodeSpan> CodePool::take_in(Chunk& chunk, Address from, std::size_t size_bytes) {
  const std::optional<CodeSpan> block = chunk.pages.take(from, size_bytes);
  if (!block) return std::nullopt;
  open(chunk);
  cursor_ = block->end();
  return block;
}

std::optional<CodeSpan> CodePool::take_in_any(std::size_t size_bytes,
                                              std::size_t least_free_quarters) {
  for (const auto& [start, chunk] : chunks_) {
    const std::size_t chunk_bytes = chunk->pages.range().size_bytes;
    const std::size_t free_bytes = chunk_bytes - chunk->pages.used_bytes();
    if (free_bytes < std::max(size_bytes, chunk_bytes / 4 * least_free_quarters)) continue;
    if (const auto block = take_in(*chunk, start, size_bytes)) return block;
  }
  return std::nullopt;
}

std::optional<CodeSpan> CodePool::take_in_new_chunk(std::size_t size_bytes) {
  const std::size_t least_bytes = align_up(size_bytes, page_bytes());
  // A large block has a chunk of just its size, since few others would fit beside it.
  const bool is_large = least_bytes > std::max(chunk_bytes_ / 8, kLeastChunkBytes / 2);
  CodeSpan range{{}, is_large ? least_bytes : chunk_bytes_};
  drop_open_if_empty();
  std::unique_ptr<CodeMapping> own;
  std::optional<std::size_t> first_page;
  if (reservation_) {
    const RunMap& pages = reservation_->pages;
    first_page = pages.find(0, least_bytes / page_bytes());
    if (!first_page) return std::nullopt;
    const std::size_t wanted_end = *first_page + range.size_bytes / page_bytes();
    const std::size_t end = pages.next_taken(*first_page, std::min(wanted_end, pages.size()));
    range = {reservation_->mapping.start() + *first_page * page_bytes(),
             (end - *first_page) * page_bytes()};
  } else {
    own = std::make_unique<CodeMapping>(mapper_, range.size_bytes, PROT_READ);
    range.start = own->start();
  }
  auto chunk = std::make_unique<Chunk>(mapper_, std::move(own), range, groups_frames_);
  Chunk& added = *chunks_.emplace(range.start, std::move(chunk)).first->second;
  if (first_page) reservation_->pages.take(*first_page, range.size_bytes / page_bytes());
  return is_large ? added.pages.take(range.start, size_bytes)
                  : take_in(added, range.start, size_bytes);
}

// Moving to another chunk costs a mend, so one with little room is the last resort.
CodeSpan CodePool::take(std::size_t size_bytes) {
  const std::size_t padded_bytes = size_bytes + kPaddingBytes;
  const auto lock = lock_loader();
  std::optional<CodeSpan> block;
  if (open_ != nullptr) block = take_in(*open_, cursor_, padded_bytes);
  if (!block) block = take_in_any(padded_bytes, 1);
  if (!block) block = take_in_new_chunk(padded_bytes);
  if (!block) block = take_in_any(padded_bytes, 0);
  if (block) return *block;
  throw Error(concat("the code space has no room for ", size_bytes, " bytes: ", count_used_bytes(),
                     " of its ", reservation_->pages.size() * page_bytes(),
                     " are in use; unload some code, or give it a larger max_bytes"),
              Error::Kind::kExhausted);
}

// ---- Using

void CodePool::fill(CodeSpan block, std::span<const std::uint8_t> bytes) {
  const auto lock = lock_loader();
  chunk_at(block.start).pages.fill(block, bytes);
}

void CodePool::rewrite(CodeSpan part, const CodePages::Edit& edit) {
  const auto lock = lock_loader();
  chunk_at(part.start).pages.rewrite(part, edit);
}

void CodePool::describe(CodeSpan block, std::span<const CodeSymbol> symbols, UnwindTable frames) {
  const auto lock = lock_loader();
  Chunk& chunk = chunk_at(block.start);
  chunk.names_at(block.start).add(symbols, frames);
  if (frames.section() == nullptr) return;
  if (chunk.groups) return chunk.groups->add(block, std::move(frames));
  chunk.ungrouped.try_emplace(block.start, std::move(frames));
}

// ---- Giving back

void CodePool::drop(Chunk& chunk) noexcept {
  if (open_ == &chunk) open_ = nullptr;
  const CodeSpan range = chunk.pages.range();
  chunks_.erase(range.start);
  if (!reservation_) return;
  mapper_.reset(range.start, range.size_bytes);
  reservation_->pages.give_back((range.start - reservation_->mapping.start()) / page_bytes(),
                                range.size_bytes / page_bytes());
}

void CodePool::drop_open_if_empty() noexcept {
  if (open_ != nullptr && open_->pages.used_bytes() == 0) drop(*open_);
}

void CodePool::give_back(CodeSpan block) noexcept {
  const auto lock = lock_loader();
  Chunk& chunk = chunk_at(block.start);
  chunk.names_at(block.start).remove(block.start);
  if (chunk.groups) chunk.groups->remove(block.start);
  chunk.ungrouped.erase(block.start);
  // The open chunk stays while there are others, or a load that is soon dropped would search all of
  // those each time.
  if (chunk.pages.used_bytes() == block.size_bytes && &chunk != open_) {
    drop(chunk);
  } else {
    chunk.pages.give_back(block);
  }
  if (chunks_.size() == 1) drop_open_if_empty();
}

}  // namespace weir::detail
