// Finds the node that has an address in a rawheap file.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "src/dump/reader/graph.h"

namespace weir::dump {

// A sorted table rather than a hash table: no choice of addresses can make it slow.
class AddressIndex {
 public:
  void add(std::uint64_t address, NodeIndex node) { entries_.push_back({address, node}); }

  // Call it between add() and find(). Of two nodes with one address, the first is found.
  void seal() {
    const auto key = [](const Entry& entry) { return std::pair(entry.address, entry.node); };
    if (!std::ranges::is_sorted(entries_, {}, key)) std::ranges::sort(entries_, {}, key);
    const auto repeats = std::ranges::unique(entries_, {}, &Entry::address);
    entries_.erase(repeats.begin(), repeats.end());
  }

  NodeIndex find(std::uint64_t address) const {
    if (entries_.empty() || address < entries_[0].address) return kNoNode;
    // Many writers, Weir among them, count 8, 16, 24.
    const std::uint64_t guess = (address - entries_[0].address) / 8;
    if (guess < entries_.size() && entries_[guess].address == address) return entries_[guess].node;

    const auto found = std::ranges::lower_bound(entries_, address, {}, &Entry::address);
    return found != entries_.end() && found->address == address ? found->node : kNoNode;
  }

 private:
  struct Entry {
    std::uint64_t address;
    NodeIndex node;
  };
  std::vector<Entry> entries_;
};

}  // namespace weir::dump
