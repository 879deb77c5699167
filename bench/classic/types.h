// The types of the four programs.
#pragma once

#include "weir/heap.h"

namespace weir::classic {

struct TreeType {
  const Type& type;
  Field left = type.field("left"), right = type.field("right"), depth = type.field("depth");
};

struct PairType {
  const Type& type;
  Field first = type.field("first"), second = type.field("second");
};

struct SplayType {
  const Type& type;
  Field left = type.field("left"), right = type.field("right");
  Field payload = type.field("payload"), key = type.field("key");
};

struct StringType {
  const Type& type;
  Field text = type.field("text"), hash = type.field("hash");
};

struct EntryType {
  const Type& type;
  Field key = type.field("key"), value = type.field("value");
  Field next = type.field("next"), hash = type.field("hash");
};

// Defines them in `heap`. Any number of threads may share one.
struct Types {
  explicit Types(Heap& heap);

  TreeType tree;
  PairType pair;
  SplayType splay;
  StringType string;
  EntryType entry;
  const Type& bytes;
  const Type& table;
};

}  // namespace weir::classic
