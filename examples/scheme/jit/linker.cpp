#include "linker.h"

#include <algorithm>
#include <utility>

namespace scheme {

weir::Address Linker::link(Global& global) {
  weir::Address target = bridge;
  if (const Value value = global.root.value(); tag_of(value) == Tag::kClosure) {
    Procedure& callee = runtime_.procedure_of(value);
    if (callee.entry) {
      target = callee.entry;
    } else if (std::ranges::find(callee.waiting, &global) == callee.waiting.end()) {
      callee.waiting.push_back(&global);
    }
  }
  if (target != global.target) patch_sites(global, target);
  return global.target = target;
}

void Linker::add(Procedure& procedure, const CallSites& sites) {
  for (const auto& [global, site] : sites) {
    global->call_sites.emplace(&procedure, site);
    procedure.callees.push_back(global);
  }
  for (Global* global : std::exchange(procedure.waiting, {})) {
    if (links(*global)) link(*global);
  }
}

void Linker::note_assignment(Global& global) {
  ++global.reassignments;
  if (links(global)) {
    link(global);
  } else {
    patch_sites(global, dispatcher);
    global.call_sites.clear();
    global.target = {};
  }
}

void Linker::patch_sites(const Global& global, weir::Address target) {
  for (const auto& [caller, site] : global.call_sites) {
    // Weir may have unloaded a dead caller already. Loader::free_dead will forget its sites.
    if (!caller->program->object) continue;
    caller->code->patch(site, target);
    ++patch_count_;
  }
}

}  // namespace scheme
