// Places in emitted code that Code::patch can change while other threads run them. An Emitter makes
// them. Each may be used any number of times, and belongs to every Code that is loaded from that
// emitter's buffer.
#pragma once

#include <cstdint>

#include "weir/operands.h"

namespace weir {

namespace detail {
enum class SiteId : std::uint64_t { kNone };  // no two sites of a process have the same
}  // namespace detail

// A callee whose address can change. Pass it wherever a Callee goes. Like any label, it means
// something else to another emitter.
class CallSite {
 public:
  constexpr CallSite() = default;
  constexpr operator Label() const { return stub_; }

 private:
  friend class Code;
  friend class Emitter;
  constexpr CallSite(detail::SiteId id, Label stub) : id_(id), stub_(stub) {}

  detail::SiteId id_ = detail::SiteId::kNone;
  Label stub_;
};

// A 64-bit number that can change. The collector does not see it, so it cannot be a reference.
class ImmediateSite {
 public:
  constexpr ImmediateSite() = default;

 private:
  friend class Code;
  friend class Emitter;
  constexpr explicit ImmediateSite(detail::SiteId id) : id_(id) {}

  detail::SiteId id_ = detail::SiteId::kNone;
};

}  // namespace weir
