#include "jit/code/loaded_code.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "jit/code/frame_groups.h"
#include "jit/code/gdb_object.h"
#include "jit/code/loader_lock.h"
#include "jit/code/perf.h"
#include "jit/code/unwinders.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

// Adopted code is described by itself, since its neighbours are unknown.
class AdoptedDescription {
 public:
  AdoptedDescription(Address start, const CodeInfo& info) {
    UnwindTable table(start, info, false);
    const std::vector<CodeSymbol> symbols = symbols_of(start, info);
    const auto lock = lock_loader();
    // Within a group's range, a second registration would hide a part of the group's.
    const bool is_in_group = FrameGroups::any_covers(start);
    for (const CodeRange& range : info.ranges) {
      if (!is_in_group || !range.frame || range.begin == range.end ||
          has_unwind_data(start + range.begin))
        continue;
      refuse("code range '", range.name,
             "' lies in a CodeSpace, where its frame must be given when it is loaded");
    }
    names_.emplace().add(symbols, table);
    if (table.section() != nullptr && !is_in_group) frames_.emplace(std::move(table));
  }
  AdoptedDescription(const AdoptedDescription&) = delete;
  AdoptedDescription& operator=(const AdoptedDescription&) = delete;
  ~AdoptedDescription() {
    const auto lock = lock_loader();
    frames_.reset();
    names_.reset();
  }

 private:
  std::optional<GdbObject> names_;
  std::optional<FrameRegistration> frames_;
};

}  // namespace

struct LoadedCode::Extras {
  std::unique_ptr<CodeInfo> info;
  std::shared_ptr<const CodeLinks> links;  // if it has patch sites
  std::shared_ptr<void> adopted;
  std::unique_ptr<PerfListing> perf;
  std::vector<Registration> later_registrations;
};

LoadedCode::LoadedCode(const std::shared_ptr<CodePool>& pool, CodeInfo info,
                       const Code::Writer& write, const CodeOptions& options)
    : memory_(pool, pool->take(info.size_bytes)), extras_(std::make_unique<Extras>()) {
  std::vector<std::uint8_t> bytes(info.size_bytes);
  write(bytes, start());
  if (info.links) {
    link(*info.links, {bytes, start()});
    if (!info.links->sites.empty()) extras_->links = info.links;
  }
  pool->fill(memory_.block, bytes);
  pool->describe(memory_.block, symbols_of(start(), info), UnwindTable(start(), info, true));
  finish_loading(std::move(info), options);
}

LoadedCode::LoadedCode(Address start, CodeInfo info, const CodeOptions& options)
    : memory_(nullptr, {start}), extras_(std::make_unique<Extras>()) {
  extras_->adopted = std::make_shared<AdoptedDescription>(start, info);
  finish_loading(std::move(info), options);
}

LoadedCode::~LoadedCode() = default;

// What perf is told cannot be taken back, so that comes last.
void LoadedCode::finish_loading(CodeInfo info, const CodeOptions& options) {
  extras_->info = std::make_unique<CodeInfo>(std::move(info));
  const PerfListing::Files files = PerfListing::files_for(options);
  if (files.map || files.jitdump)
    extras_->perf = std::make_unique<PerfListing>(start(), *extras_->info, files);
}

const CodeInfo* LoadedCode::info() const { return extras_ ? extras_->info.get() : nullptr; }

void LoadedCode::make_room_to_keep() {
  if (info() == nullptr) refuse("code in a CodeSpace can be attached only once");
  if (registration_) extras_->later_registrations.reserve(extras_->later_registrations.size() + 1);
}

void LoadedCode::keep(Registration registration) noexcept {
  if (registration_) return extras_->later_registrations.push_back(std::move(registration));
  registration_ = std::move(registration);
  if (!memory_.pool || !memory_.pool->is_space()) return;
  extras_->info.reset();
  if (!extras_->links && !extras_->perf) extras_.reset();
}

void LoadedCode::patch(SiteId id, std::uint64_t value) {
  if (!memory_.pool) refuse("patch: the code is adopted, so its memory is not Weir's to change");
  std::span<const CodeLinks::Site> sites;
  if (extras_ && extras_->links) sites = extras_->links->sites;
  const auto site = std::ranges::lower_bound(sites, id, {}, &CodeLinks::Site::id);
  if (site == sites.end() || site->id != id) refuse("patch: the site is not one of this code's");
  patch_site(*memory_.pool, start(), *site, value);
}

void patch_site(CodePool& pool, Address start, const CodeLinks::Site& site, std::uint64_t value) {
  const SiteExtent extent = extent_of(site);
  pool.rewrite(
      {start + extent.begin, extent.end - extent.begin},
      [&](std::span<std::uint8_t> bytes) { set_site(site, value, {bytes, start, extent.begin}); });
}

}  // namespace weir::detail
