#include "weir/code.h"

#include <algorithm>
#include <limits>

#include "jit/code/loaded_code.h"
#include "jit/code/shared_space.h"
#include "jit/code/unwind_rows.h"
#include "weir/code_space.h"
#include "weir/detail/isa_traits.h"
#include "weir/detail/message.h"

namespace weir {
namespace {

constinit const CodeInfo kNoCode;

void check_links(const detail::CodeLinks& links, std::uint32_t size_bytes) {
  const bool is_inside =
      std::ranges::all_of(links.thunk_calls, [&](auto& call) { return call.end <= size_bytes; }) &&
      std::ranges::all_of(links.sites,
                          [&](auto& site) { return extent_of(site).end <= size_bytes; });
  if (!is_inside) detail::refuse("a patch site or a call of a thunk lies outside the code");
}

void check_loadable(const CodeInfo& info) {
  if (info.isa != kHostIsa) {
    detail::refuse("code for ", detail::traits_of(info.isa).title,
                   " cannot be loaded on this machine; bytes() gives it as data");
  }
  if (info.size_bytes == 0) detail::refuse("there is no code to load: nothing was emitted");
  for (const CodeRange& range : info.ranges) {
    if (range.begin > range.end || range.end > info.size_bytes) {
      detail::refuse("code range '", range.name, "' lies outside the code");
    }
  }
  if (info.links) check_links(*info.links, info.size_bytes);
}

// A CodeInfo that gives no size is taken to describe all the bytes.
CodeInfo with_size(CodeInfo info, std::size_t size_bytes) {
  if (size_bytes > std::numeric_limits<std::uint32_t>::max() ||
      (info.size_bytes != 0 && info.size_bytes != size_bytes)) {
    detail::refuse("the code has ", size_bytes, " bytes, but its CodeInfo describes ",
                   info.size_bytes);
  }
  info.size_bytes = static_cast<std::uint32_t>(size_bytes);
  return info;
}

bool calls_shared_thunks(const CodeInfo& info) {
  return info.links && !info.links->thunk_calls.empty();
}

// Null for code outside any space.
std::shared_ptr<detail::SharedSpace> space_for(const CodeInfo& info, const CodeOptions& options) {
  const std::shared_ptr<detail::SharedSpace> own = info.links ? info.links->space : nullptr;
  if (own && options.space != nullptr && options.space->shared() != own) {
    detail::refuse("the code was emitted for another CodeSpace");
  }
  // A frame that is described by hand needs thunks that are described to match.
  for (const CodeRange& range : info.ranges) {
    if (!calls_shared_thunks(info) || !range.frame || detail::has_unwind_rows(range)) continue;
    detail::refuse("the frame of code range '", range.name,
                   "' was edited, so the code cannot share thunks: emit it without a space");
  }
  return options.space != nullptr ? options.space->shared() : own;
}

}  // namespace

Code::Code() = default;
Code::Code(Code&&) noexcept = default;
Code& Code::operator=(Code&&) noexcept = default;
Code::~Code() = default;

Code::Code(std::span<const std::uint8_t> bytes, CodeInfo info, const CodeOptions& options)
    : Code(
          with_size(std::move(info), bytes.size()),
          [&](std::span<std::uint8_t> target, Address) {
            std::ranges::copy(bytes, target.begin());
          },
          options) {}

Code::Code(CodeInfo info, const Writer& write, const CodeOptions& options) {
  check_loadable(info);
  const std::shared_ptr<detail::SharedSpace> space = space_for(info, options);
  detail::CodeMapper& mapper =
      options.mapper != nullptr ? *options.mapper : detail::CodeMapper::system();
  // Through its pool, the code keeps the whole space, and so the thunks.
  const std::shared_ptr<detail::CodePool> pool =
      space ? std::shared_ptr<detail::CodePool>(space, &space->pool())
            : detail::CodePool::common(mapper, detail::UnwindTable::covers_all_of(info));
  loaded_ = std::make_unique<detail::LoadedCode>(pool, std::move(info), write,
                                                 space ? space->options_with(options) : options);
}

Code Code::adopt(Address start, CodeInfo info, const CodeOptions& options) {
  check_loadable(info);
  if (!start) detail::refuse("there is no code to adopt: its start is null");
  if (options.space != nullptr || calls_shared_thunks(info)) {
    detail::refuse("code for a CodeSpace cannot be adopted: the space must place it");
  }
  Code code;
  code.loaded_ = std::make_unique<detail::LoadedCode>(start, std::move(info), options);
  return code;
}

Address Code::start() const { return loaded_ ? loaded_->start() : Address(); }

const CodeInfo& Code::info() const {
  return loaded_ && loaded_->info() != nullptr ? *loaded_->info() : kNoCode;
}

detail::LoadedCode& Code::loaded(const char* action) {
  if (!loaded_) detail::refuse("there is no code to ", action, ": it is empty");
  return *loaded_;
}

void Code::make_room_to_keep() { loaded("attach").make_room_to_keep(); }
void Code::keep(Registration registration) noexcept { loaded_->keep(std::move(registration)); }

void Code::patch(CallSite site, Address target) {
  if (!target) detail::refuse("patch: the target is null");
  loaded("patch").patch(site.id_, target.bits());
}

void Code::patch(ImmediateSite site, std::uint64_t value) {
  loaded("patch").patch(site.id_, value);
}

}  // namespace weir
