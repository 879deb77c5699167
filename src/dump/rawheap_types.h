// How a heap's types appear in a rawheap file.
//
// After its class word, an object has a word for each of its slots, in the order that Shape numbers
// them, and then empty words up to its size. Plain data is never written, so it cannot be taken for
// a reference. Compressed slots become whole words, which widens the object.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "src/base/span.h"
#include "src/dump/live_graph.h"

namespace weir::dump {

class RawheapTypes {
 public:
  // The type of class objects, and of the one root of an empty heap.
  static constexpr std::uint32_t kClassNumber = 1;

  struct Entry {
    const Shape* shape = nullptr;
    std::uint32_t number = 0;
    std::uint32_t position = 0;        // in in_use()
    std::uint32_t widening_bytes = 0;  // of its named slots
    // Of a reference array or a tail, widened. Other types have no element_bytes.
    std::uint32_t elements_offset = 0;
    std::uint32_t element_bytes = 0;
    bool is_leaf = false;
    // Other readers have no name for its objects, unless the name section gives them one.
    bool needs_name_records = false;
    std::string name;
    std::string key;  // unique, and of no special meaning to any reader
  };

  explicit RawheapTypes(const LiveGraph& graph);

  const Entry& of(const LiveObject& object) const { return entries_[object.shape.id]; }
  // The types that have objects in the dump.
  const std::vector<Entry*>& in_use() const { return in_use_; }

  std::uint64_t size_of(const LiveObject& object) const {
    const Entry& type = of(object);
    const std::uint64_t size =
        type.element_bytes == 0
            ? graph_.size_of(object) + type.widening_bytes
            : detail::align_up(
                  type.elements_offset + HeapView::length_of(object.ref) * type.element_bytes,
                  sizeof(std::uint64_t));
    return object.shape.is_traced ? with_traced_slots(object, size) : size;
  }

  // The JSON, and its NUL.
  std::string metadata(bool has_native_size_words) const;

 private:
  void assign_numbers();
  void assign_keys();
  std::uint64_t with_traced_slots(const LiveObject& object, std::uint64_t size_bytes) const;

  const LiveGraph& graph_;
  std::vector<Entry> entries_;  // by type id
  std::vector<Entry*> in_use_;  // those with numbers of their own first, by number
  std::size_t numbered_count_ = 0;
};

}  // namespace weir::dump
