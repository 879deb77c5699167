#include "stubs/link_map.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "jit/code/shared_space.h"
#include "stubs/recipes.h"

namespace weir::detail {
namespace {

constinit std::atomic<std::uint64_t> last_site_id = 0;

// A jump to a label just behind it may be a short one, which cannot be aimed elsewhere.
bool may_be_short_jump(Isa isa, std::uint32_t end, std::uint32_t target) {
  return isa == Isa::kX64 && end > target && end - target <= 128;
}

Address load_thunk(SharedSpace& space, Builder& b, EntryId id) {
  const SharedSpace::ThunkKey key{b.config().fingerprint(), static_cast<std::uint8_t>(id),
                                  b.backend().site_bytes()};
  return space.thunk(key, [&] {
    const std::unique_ptr<Emitter> own = b.backend().encoder().new_emitter(b.config());
    own->builder().emit_thunk(id, key.site_bytes);
    return SharedSpace::Buffer{own->bytes(), own->info()};
  });
}

}  // namespace

void LinkMap::share_thunk(Builder& b, EntryId id) {
  shared_thunks_.push_back(id);
  // The assembler needs some target until the code is loaded.
  b.bind(b.backend().used_thunk(id));
}

const LinkMap::Site& LinkMap::add_site(Backend& backend, bool is_call, std::uint64_t first_value) {
  const Label label = backend.encoder().new_label();
  backend.watch(label);
  return sites_.emplace_back(Site{SiteId{++last_site_id}, is_call, label, first_value});
}

const LinkMap::Site* LinkMap::find_site(SiteId id) const {
  const auto site = std::ranges::lower_bound(sites_, id, {}, &Site::id);
  return site != sites_.end() && site->id == id ? &*site : nullptr;
}

void LinkMap::emit_sites(Builder& b) {
  Encoder& encoder = b.backend().encoder();
  b.begin_range("weir_patch_sites", bare_layout(b.target()));
  // A word that lay on two pages might be read half from the old ones, and half from the new.
  encoder.align(8);
  for (; has_waiting_sites(); emitted_count_++) {
    const Site& site = sites_[emitted_count_];
    b.bind(site.label);
    if (site.is_call) encoder.embed(call_stub(b.target().isa));
    encoder.embed(std::bit_cast<std::array<std::uint8_t, 8>>(site.first_value));
  }
  b.backend().note_dead_end();
}

std::shared_ptr<const CodeLinks> LinkMap::resolve(Builder& b) const {
  if (!space_ && sites_.empty()) return nullptr;
  Backend& backend = b.backend();
  auto links = std::make_shared<CodeLinks>(CodeLinks{.space = space_});
  for (const EntryId id : shared_thunks_) {
    const Address thunk = load_thunk(*space_, b, id);
    for (const std::uint32_t end : backend.use_ends(backend.used_thunk(id)))
      links->thunk_calls.push_back({end, thunk});
  }
  for (const Site& site : sites_) {
    const std::optional<std::uint32_t> placed = backend.encoder().offset_of(site.label);
    if (!placed) refuse("a patch site was made after the code was finished");
    const std::uint32_t offset = *placed;
    if (offset % 8 != 0) refuse("a section that holds patch sites must be aligned to 8 bytes");
    std::vector<std::uint32_t> ends = backend.use_ends(site.label);
    std::erase_if(ends, [&](std::uint32_t end) {
      return site.is_call && may_be_short_jump(b.target().isa, end, offset);
    });
    links->sites.push_back({site.id, site.is_call, offset, std::move(ends)});
  }
  return links;
}

}  // namespace weir::detail

namespace weir {

CallSite Emitter::new_call_site(Address target) {
  if (!target) detail::refuse("new_call_site: the target is null");
  const auto& site = builder_->link_map().add_site(builder_->backend(), true, target.bits());
  return {site.id, site.label};
}

ImmediateSite Emitter::new_immediate_site(std::uint64_t value) {
  return ImmediateSite(builder_->link_map().add_site(builder_->backend(), false, value).id);
}

void Emitter::load_immediate(Reg result, ImmediateSite site) {
  detail::Builder& b = *builder_;
  b.operation("load_immediate", [&] {
    b.check_result(result);
    const detail::LinkMap::Site* found = b.link_map().find_site(site.id_);
    if (found == nullptr) b.refuse_operation("the site is not one of this emitter's");
    b.note("load a patch site's number");
    b.emit({.code = detail::OpCode::kLoadWord, .dst = result, .label = found->label});
  });
}

}  // namespace weir
