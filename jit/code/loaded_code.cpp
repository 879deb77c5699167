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
    names_.emplace().add(symbols, table);
    // In a group's range it is another Code's, and a second registration would hide the group's.
    if (table.section() != nullptr && !FrameGroups::any_covers(start))
      frames_.emplace(std::move(table));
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
  std::shared_ptr<const CodeLinks> links;  // if it has patch sites
  std::shared_ptr<void> adopted;
  std::optional<PerfListing> perf;
  std::vector<Registration> later_registrations;
};

LoadedCode::LoadedCode(std::shared_ptr<CodePool> pool, CodeInfo info, const Code::Writer& write,
                       const CodeOptions& options)
    : info_(std::make_unique<CodeInfo>(std::move(info))),
      memory_(pool, pool->take(info_->size_bytes)) {
  std::vector<std::uint8_t> bytes(info_->size_bytes);
  write(bytes, start());
  if (const std::shared_ptr<const CodeLinks>& links = info_->links) {
    link(*links, {bytes, start()});
    if (!links->sites.empty()) extras().links = links;
  }
  pool->fill(memory_.block, bytes);
  pool->describe(memory_.block, symbols_of(start(), *info_), UnwindTable(start(), *info_, true));
  tell_perf(options);
}

LoadedCode::LoadedCode(Address start, CodeInfo info, const CodeOptions& options)
    : info_(std::make_unique<CodeInfo>(std::move(info))), memory_(nullptr, {start}) {
  extras().adopted = std::make_shared<AdoptedDescription>(start, *info_);
  tell_perf(options);
}

LoadedCode::~LoadedCode() = default;

LoadedCode::Extras& LoadedCode::extras() {
  if (!extras_) extras_ = std::make_unique<Extras>();
  return *extras_;
}

// Comes last, because what perf is told cannot be taken back.
void LoadedCode::tell_perf(const CodeOptions& options) {
  const PerfListing::Files files = PerfListing::files_for(options);
  if (files.map || files.jitdump) extras().perf.emplace(start(), *info_, files);
}

void LoadedCode::make_room_to_keep() {
  if (!info_) refuse("code in a CodeSpace can be attached only once");
  if (!registration_) return;
  extras().later_registrations.reserve(extras().later_registrations.size() + 1);
}

void LoadedCode::keep(Registration registration) noexcept {
  if (registration_) return extras_->later_registrations.push_back(std::move(registration));
  registration_ = std::move(registration);
  if (memory_.pool && memory_.pool->is_space()) info_.reset();
}

void LoadedCode::patch(SiteId id, std::uint64_t value) {
  if (!memory_.pool) refuse("patch: the code is adopted, so its memory is not Weir's to change");
  std::span<const CodeLinks::Site> sites;
  if (extras_ && extras_->links) sites = extras_->links->sites;
  const auto site = std::ranges::lower_bound(sites, id, {}, &CodeLinks::Site::id);
  if (site == sites.end() || site->id != id) refuse("patch: the site is not one of this code's");

  const SiteExtent extent = extent_of(*site);
  memory_.pool->rewrite({start() + extent.begin, extent.end - extent.begin},
                        [&](std::span<std::uint8_t> bytes) {
                          set_site(*site, value, {bytes, start(), extent.begin});
                        });
}

}  // namespace weir::detail
