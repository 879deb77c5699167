// Code spaces: loading the caller's code, giving it to an object, and patching it.
#include "capi/emitting.h"
#include "capi/fragment.h"
#include "jit/code/shared_space.h"
#include "weir/detail/code_holder.h"

using namespace weir::capi;

struct weir_code_space {
  weir_code_space(weir::Heap& owner, std::uint64_t max_bytes)
      : heap(owner),
        space(max_bytes),
        config(owner.config(), &space),
        frame_checker(make_emitter(owner.config(), {})) {}

  weir::Heap& heap;
  weir::CodeSpace space;
  weir_config config;
  std::unique_ptr<weir::Emitter> frame_checker;  // emits nothing, so threads can share it
};

namespace weir::capi {

// What patching needs, in a fraction of the memory of a CodeLinks.
struct KeptSites {
  struct Site {
    detail::SiteId id;
    std::uint32_t offset;
    std::uint32_t use_end;
  };

  detail::CodePool& pool;
  std::vector<Site> by_id;
};

}  // namespace weir::capi

// It is no weir::Code, which has one list of ranges. Here the heap takes the caller's, and the
// unwinder those of unwind_info_of(). Neither list is kept.
struct weir_loaded_code {
  weir::detail::LoadedCode code;
  std::unique_ptr<const KeptSites> sites;  // null if there are none
  bool has_object = false;
};

namespace weir::capi {
namespace {

// The heap checks this as well, but only once the code has an address.
void check_extent(const CodeInfo& info) {
  if (info.size_bytes == 0) detail::refuse("there is no code to load: code->size_bytes is 0");
  std::uint32_t end = 0;
  for (const CodeRange& range : info.ranges) {
    if (range.begin < end || range.end < range.begin || range.end > info.size_bytes) {
      detail::refuse("code range '", range.name, "' is out of order, or outside the code");
    }
    end = range.end;
  }
}

std::unique_ptr<const KeptSites> keep_sites(const detail::CodeLinks& links,
                                            detail::CodePool& pool) {
  if (links.sites.empty()) return nullptr;
  std::vector<KeptSites::Site> by_id;
  by_id.reserve(links.sites.size());
  for (const detail::CodeLinks::Site& site : links.sites)
    by_id.push_back({site.id, site.offset, site.use_ends.front()});
  return std::make_unique<KeptSites>(KeptSites{pool, std::move(by_id)});
}

void patch(const weir_loaded_code& loaded, std::uint32_t hot_offset, bool is_call,
           std::uint64_t value) {
  std::span<const KeptSites::Site> sites;
  if (loaded.sites) sites = loaded.sites->by_id;
  const detail::SiteId id = site_id(hot_offset, is_call);
  const auto kept = std::ranges::lower_bound(sites, id, {}, &KeptSites::Site::id);
  if (kept == sites.end() || kept->id != id) {
    detail::refuse("the code has no ", is_call ? "call or jump" : "immediate",
                   " site whose hot part is at offset ", hot_offset);
  }
  detail::patch_site(loaded.sites->pool, loaded.code.start(),
                     {id, is_call, kept->offset, {kept->use_end}}, value);
}

// All of a load but the heap's part. `info` describes `code`.
weir_loaded_code load_into(const weir_code_space& space, const weir_code& code,
                           const CodeInfo& info) {
  check_extent(info);
  if (code.eh_frame != nullptr)
    detail::refuse("code->eh_frame would not follow the code into a space: give the layouts rows");
  const auto* const first = static_cast<const std::uint8_t*>(required(code.start, "code->start"));
  const auto placements = list(code.placements, code.placement_count, "code->placements");
  const std::shared_ptr<detail::SharedSpace>& shared = space.space.shared();

  CodeInfo pieces = unwind_info_of(info, code);
  const LinkableCode linkable = make_linkable({first, info.size_bytes}, placements, *shared);
  std::unique_ptr<const KeptSites> sites = keep_sites(linkable.links, shared->pool());
  const auto write = [&](std::span<std::uint8_t> bytes, Address start) {
    std::ranges::copy(linkable.bytes, bytes.begin());
    detail::link(linkable.links, {bytes, start});
  };
  // Through its pool, the code keeps the whole space, and so the thunks.
  return {{{shared, &shared->pool()}, std::move(pieces), write, shared->options_with({})},
          std::move(sites)};
}

// Takes the constants only if it succeeds.
void attach_to(Heap& heap, detail::LoadedCode& code, const CodeInfo& info,
               ConstantPool&& constants) {
  code.make_room_to_keep();
  code.keep(heap.register_code(code.start(), info, std::move(constants)));
}

class ObjectCode final : public detail::CodeHolder {
 public:
  // `info` need last only until take_code().
  ObjectCode(const weir_code_space& space, const weir_code& code, const CodeInfo& info)
      : loaded_(load_into(space, code, info)), info_(&info) {
    loaded_.has_object = true;
  }

  void take_code(Heap& heap) override {
    attach_to(heap, loaded_.code, *std::exchange(info_, nullptr), ConstantPool(heap));
  }
  weir_loaded_code& loaded() { return loaded_; }

 private:
  weir_loaded_code loaded_;
  const CodeInfo* info_;
};

}  // namespace
}  // namespace weir::capi

weir_status weir_code_space_new(weir_heap* heap, uint64_t max_bytes, weir_code_space** space) {
  return guarded([&] {
    weir_code_space*& result = output(space, "space");
    result = new weir_code_space(required(heap, "heap")->heap,
                                 max_bytes != 0 ? max_bytes : weir::CodeSpace::kDefaultMaxBytes);
  });
}

void weir_code_space_free(weir_code_space* space) {
  const Uncancellable uncancellable;
  delete space;
}

const weir_config* weir_code_space_config(const weir_code_space* space) { return &space->config; }

uint64_t weir_code_space_used_bytes(const weir_code_space* space) {
  return infallible(__func__, [&] { return space->space.used_bytes(); });
}

weir_status weir_load_code(weir_code_space* space, const weir_code* code, weir_constants* constants,
                           weir_loaded_code** loaded) {
  return guarded_wait([&] {
    weir_loaded_code*& result = output(loaded, "loaded");
    weir::Heap& heap = required(space, "space")->heap;
    const weir_code given = current(code, "code");
    const weir::CodeInfo info = code_info_of(given, space->frame_checker->builder());
    // NOLINTNEXTLINE(modernize-make-unique): that would move the LoadedCode
    std::unique_ptr<weir_loaded_code> made(new weir_loaded_code(load_into(*space, given, info)));
    weir::ConstantPool none(heap);
    attach_to(heap, made->code, info, std::move(constants != nullptr ? constants->pool : none));
    result = made.release();
  });
}

const void* weir_loaded_code_start(const weir_loaded_code* loaded) {
  return loaded->code.start().as<const void>();
}

void weir_loaded_code_free(weir_loaded_code* loaded) {
  if (loaded != nullptr && loaded->has_object) {
    weir::detail::fatal("weir_loaded_code_free: the code belongs to an object, which unloads it");
  }
  const Uncancellable uncancellable;
  delete loaded;
}

weir_status weir_load_code_object(weir_thread* thread, weir_code_space* space,
                                  const weir_code* code, weir_constants* constants,
                                  weir_ref* object) {
  return guarded_wait([&] {
    weir_ref& result = output(object, "object");
    weir::Mutator& mutator = mutator_of(required(thread, "thread"));
    if (&required(space, "space")->heap != &mutator.heap()) {
      weir::detail::refuse("the code space belongs to another heap");
    }
    const weir_code given = current(code, "code");
    const weir::CodeInfo info = code_info_of(given, space->frame_checker->builder());
    auto holder = std::make_unique<ObjectCode>(*space, given, info);
    const weir::Address start = holder->loaded().code.start();
    weir::ConstantPool none(space->heap);
    result = to_c(weir::detail::make_code_owner(mutator, std::move(holder), start, info.size_bytes,
                                                constants != nullptr ? constants->pool : none));
    return result != nullptr ? WEIR_OK : report(WEIR_EXHAUSTED, "the heap is exhausted");
  });
}

weir_status weir_code_of(weir_thread* thread, weir_ref object, weir_loaded_code** loaded) {
  return guarded([&] {
    weir_loaded_code*& result = output(loaded, "loaded");
    weir::detail::CodeHolder& holder =
        weir::detail::code_holder_of(mutator_of(required(thread, "thread")), from_c(object));
    result = &static_cast<ObjectCode&>(holder).loaded();
  });
}

weir_status weir_patch_target(weir_loaded_code* loaded, uint32_t site_offset, const void* target) {
  return guarded_wait([&] {
    const weir::Address address = weir::Address::of(required(target, "target"));
    patch(*required(loaded, "loaded"), site_offset, true, address.bits());
  });
}

weir_status weir_patch_immediate(weir_loaded_code* loaded, uint32_t site_offset, uint64_t value) {
  return guarded_wait([&] { patch(*required(loaded, "loaded"), site_offset, false, value); });
}
