// What ../objects.h is for Weir, on Boehm's collector and as a C program would have it: layouts are
// constants, and there are no headers, barriers or polls. Bytes are not scanned.
#pragma once

#define GC_THREADS
#include <gc.h>

#include <cstdint>
#include <cstring>
#include <new>
#include <utility>

namespace weir::classic {

// An object's first word. Its fields and an array's length are words too.
class Ref {
 public:
  Ref() = default;
  explicit Ref(void* object) : object_(object) {}

  explicit operator bool() const { return object_ != nullptr; }
  template <class Word>
  Word* from(std::size_t index) const {
    return static_cast<Word*>(object_) + index;
  }

 private:
  void* object_ = nullptr;
};

// Boehm needs no handle on the thread.
struct Mutator {};

// `type` is an instance's size in words, and each field the index of its word.
struct Types {
  struct {
    std::size_t type = 3, left = 0, right = 1, depth = 2;
  } tree;
  struct {
    std::size_t type = 2, first = 0, second = 1;
  } pair;
  struct {
    std::size_t type = 4, left = 0, right = 1, payload = 2, key = 3;
  } splay;
  struct {
    std::size_t type = 2, text = 0, hash = 1;
  } string;
  struct {
    std::size_t type = 4, key = 0, value = 1, next = 2, hash = 3;
  } entry;
};

class Objects {
 protected:
  // ---- These may collect, and throw std::bad_alloc.

  static Ref make(std::size_t size_words) { return require(GC_MALLOC(8 * size_words)); }
  static Ref make_bytes(std::uint64_t length) {
    const Ref array = make_uncleared(length);
    std::memset(bytes(array), 0, length);
    return array;
  }
  static Ref make_table(std::uint64_t length) {
    const Ref table = make(1 + length);
    word(table, 0) = length;
    return table;
  }
  static Ref make_text(std::uint64_t first, std::uint64_t length) {
    const Ref text = make_uncleared(length);
    for (std::uint64_t i = 0; i < length / 8; ++i) words(text)[i] = first + 8 * i;
    return text;
  }

  // ---- Boehm stops threads by signals, and its delays are not measured.

  static void end_step() {}
  static void poll() {}
  static void advance(std::uint64_t /*work*/) {}

  // ---- Instances

  static Ref get(Ref object, std::size_t field) { return *object.from<Ref>(field); }
  static void put(Ref object, std::size_t field, Ref value) { *object.from<Ref>(field) = value; }
  static void init(Ref object, std::size_t field, Ref value) { put(object, field, value); }
  static std::uint64_t& word(Ref object, std::size_t field) {
    return *object.from<std::uint64_t>(field);
  }

  // ---- Arrays

  static std::uint64_t length(Ref array) { return word(array, 0); }
  static std::uint64_t* words(Ref array) { return array.from<std::uint64_t>(1); }
  static std::uint8_t* bytes(Ref array) { return array.from<std::uint8_t>(8); }
  static Ref at(Ref table, std::uint64_t index) { return get(table, 1 + index); }
  static void set_at(Ref table, std::uint64_t index, Ref value) { put(table, 1 + index, value); }

  static inline Mutator mutator;
  static constexpr Types types{};

 private:
  // A larger array is easier to place if Boehm may ignore pointers past its first page.
  static constexpr std::uint64_t kLargeBytes = 100'000;

  static Ref require(void* object) {
    if (object == nullptr) throw std::bad_alloc();
    return Ref(object);
  }
  static Ref make_uncleared(std::uint64_t length) {
    const Ref array = require(length >= kLargeBytes ? GC_MALLOC_ATOMIC_IGNORE_OFF_PAGE(8 + length)
                                                    : GC_MALLOC_ATOMIC(8 + length));
    word(array, 0) = length;
    return array;
  }
};

}  // namespace weir::classic
