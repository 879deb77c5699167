#include "trace.h"

#include "weir/stack_frame.h"

namespace scheme {
namespace {

// A deep trace keeps this many lines at each end. It does not count the rest, since each mode
// overflows the stack at another depth.
constexpr std::size_t kLinesAtEachEnd = 10;

std::string line_for(const Node* node) {
  if (node == nullptr) return "in a coroutine";
  return "in " + node->owner->name + ", " + node->site.text();
}

}  // namespace

void add_compiled_frames(Failure& failure, weir::Mutator& mutator) {
  for (auto frame = weir::StackFrame::newest(mutator); frame; frame = frame->caller()) {
    if (const auto word = frame->site_word()) {
      failure.frames.push_back(weir::Address(*word).as<const Node>());
    }
    if (frame->is_entered_from_cpp()) return;
  }
}

void finish_trace(Failure& failure, const Procedure& form) {
  std::vector<const Node*> nodes = std::move(failure.frames);
  // The two ends are worth a line even where no frame waits: at a variable, or after a tail call.
  if (failure.origin != nullptr && (nodes.empty() || nodes.front() != failure.origin)) {
    nodes.insert(nodes.begin(), failure.origin);
  }
  const Node whole_form{.site = form.site, .owner = &form};
  if (nodes.empty() || nodes.back() == nullptr || nodes.back()->owner != &form) {
    nodes.push_back(&whole_form);
  }

  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (i == kLinesAtEachEnd && nodes.size() > 2 * kLinesAtEachEnd + 1) {
      failure.trace.emplace_back("...");
      i = nodes.size() - kLinesAtEachEnd;
    }
    failure.trace.push_back(line_for(nodes[i]));
  }
}

}  // namespace scheme
