// Collects a buffer's patch sites and its calls of shared thunks, and resolves them into CodeLinks.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "jit/code/links.h"
#include "stubs/backend.h"

namespace weir::detail {

class Builder;

class LinkMap {
 public:
  struct Site {
    SiteId id;
    bool is_call;
    Label label;
    std::uint64_t first_value;
  };

  // `space` may be null.
  explicit LinkMap(std::shared_ptr<SharedSpace> space) : space_(std::move(space)) {}

  bool shares_thunks() const { return space_ != nullptr; }
  // Has the space's copy stand for a thunk that the buffer calls.
  void share_thunk(Builder& b, EntryId id);

  const Site& add_site(Backend& backend, bool is_call, std::uint64_t first_value);
  // Null for another emitter's.
  const Site* find_site(SiteId id) const;
  bool has_waiting_sites() const { return emitted_count_ != sites_.size(); }
  // Emits the stubs and words of the waiting sites, in a range of their own.
  void emit_sites(Builder& b);

  // Null if the code has no space and no sites. Only after the encoder's seal(). Loads the thunks
  // that the space lacks.
  std::shared_ptr<const CodeLinks> resolve(Builder& b) const;

 private:
  std::shared_ptr<SharedSpace> space_;
  std::vector<EntryId> shared_thunks_;
  std::vector<Site> sites_;  // by id
  std::size_t emitted_count_ = 0;
};

}  // namespace weir::detail
