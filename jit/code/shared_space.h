// What a CodeSpace shares with its code and its emitters.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "jit/code/loaded_code.h"

namespace weir::detail {

class SharedSpace {
 public:
  // All that a thunk's code depends on.
  struct ThunkKey {
    std::uint64_t fingerprint;
    std::uint8_t entry;
    std::int32_t site_bytes;

    auto operator<=>(const ThunkKey&) const = default;
  };
  struct Buffer {
    std::vector<std::uint8_t> bytes;
    CodeInfo info;
  };

  SharedSpace(std::size_t max_bytes, const CodeOptions& options);

  std::size_t max_bytes() const { return max_bytes_; }
  CodePool& pool() const { return *pool_; }
  // `asked`, with what the space asks for all its code.
  CodeOptions options_with(CodeOptions asked) const;

  // Loads what `emit` gives, unless the space has that thunk.
  Address thunk(const ThunkKey& key, const std::function<Buffer()>& emit);

 private:
  std::size_t max_bytes_;
  CodeOptions options_;
  std::shared_ptr<CodePool> pool_;
  std::map<ThunkKey, std::unique_ptr<LoadedCode>> thunks_;  // under the loader's lock
};

}  // namespace weir::detail
