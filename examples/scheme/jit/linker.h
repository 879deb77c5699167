// Compiled code calls a global through a call site, which the Linker keeps pointed at the right
// place:
//
//   the global holds a compiled procedure  ->  that procedure's entry
//   it holds anything else                 ->  the bridge
//   it has been assigned too often         ->  the dispatcher, for good
//
// A site keeps nothing alive. Its target is safe because the global holds the closure, and each
// assignment moves the sites before the old closure can die. A callee counts its own arguments, so
// its arity does not matter here.
#pragma once

#include <cstdint>
#include <map>

#include "../program.h"
#include "../runtime.h"

namespace scheme {

using CallSites = std::map<Global*, weir::CallSite>;

// Nothing here collects.
class Linker {
 public:
  explicit Linker(Runtime& runtime) : runtime_(runtime) {}

  // Whether new code should call `global` through a site.
  static bool links(const Global& global) { return global.reassignments <= kMaxReassignments; }
  // Brings the global's sites up to date, and gives their target.
  weir::Address link(Global& global);
  // Takes the sites of a procedure that has just been compiled, and links the calls of it.
  void add(Procedure& procedure, const CallSites& sites);
  void note_assignment(Global& global);

  std::uint64_t patch_count() const { return patch_count_; }

  weir::Address bridge;      // see Translator::emit_bridge
  weir::Address dispatcher;  // see Translator::emit_dispatcher

 private:
  // A patch takes as long as thousands of calls, so it pays only for a global that seldom changes.
  static constexpr std::uint32_t kMaxReassignments = 4;

  void patch_sites(const Global& global, weir::Address target);

  Runtime& runtime_;
  std::uint64_t patch_count_ = 0;
};

}  // namespace scheme
