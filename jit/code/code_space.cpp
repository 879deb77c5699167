#include "weir/code_space.h"

#include <algorithm>

#include "jit/code/loader_lock.h"
#include "jit/code/shared_space.h"
#include "weir/detail/isa_traits.h"
#include "weir/detail/message.h"

namespace weir {
namespace detail {

SharedSpace::SharedSpace(std::size_t max_bytes, const CodeOptions& options)
    : max_bytes_(max_bytes),
      options_(options),
      pool_(std::make_shared<CodePool>(
          options.mapper != nullptr ? *options.mapper : CodeMapper::system(), max_bytes)) {}

CodeOptions SharedSpace::options_with(CodeOptions asked) const {
  asked.perf_map |= options_.perf_map;
  asked.jitdump |= options_.jitdump;
  return asked;
}

Address SharedSpace::thunk(const ThunkKey& key, const std::function<Buffer()>& emit) {
  {
    const auto lock = lock_loader();
    if (const auto found = thunks_.find(key); found != thunks_.end()) return found->second->start();
  }
  Buffer buffer = emit();
  const auto write = [&](std::span<std::uint8_t> bytes, Address) {
    std::ranges::copy(buffer.bytes, bytes.begin());
  };
  // If another thread comes first, this copy is unloaded after the lock has gone.
  auto loaded = std::make_unique<LoadedCode>(pool_, std::move(buffer.info), write, options_);
  const auto lock = lock_loader();
  return thunks_.try_emplace(key, std::move(loaded)).first->second->start();
}

}  // namespace detail

CodeSpace::CodeSpace(std::uint64_t max_bytes, const CodeOptions& options) {
  const std::uint64_t reach_bytes = detail::kHostTraits.call_reach_bytes;
  if (max_bytes == 0 || max_bytes > reach_bytes) {
    detail::refuse("a code space's max_bytes is ", max_bytes, ", but must be from 1 to ",
                   reach_bytes, ", which is as far as a call reaches on ",
                   detail::kHostTraits.title);
  }
  if (options.space != nullptr) detail::refuse("a code space cannot lie in another");
  shared_ = std::make_shared<detail::SharedSpace>(detail::align_up(max_bytes, detail::page_bytes()),
                                                  options);
}

CodeSpace::~CodeSpace() = default;

std::uint64_t CodeSpace::max_bytes() const { return shared_->max_bytes(); }
std::uint64_t CodeSpace::used_bytes() const { return shared_->pool().used_bytes(); }

}  // namespace weir
