// A growing, chained hash map of strings. Each insertion comes with two look-ups by new strings.
#pragma once

#include <algorithm>
#include <cstring>

#include "bench/classic/numbers.h"
#include "bench/classic/programs.h"

namespace weir::classic {

template <template <std::size_t> class Frame>
class HashMap : Objects {
 public:
  explicit HashMap(const Objects& objects) : Objects(objects) {}

  std::uint64_t run(HashMapSize size) const {
    Frame<1> frame(mutator);
    auto table = frame.hold(0, make_table(16));
    std::uint64_t random = 7, checksum = 0;
    for (std::uint64_t id = 0; id < size.entries; ++id) {
      if (id >= length(table) / 4 * 3) table = grow(table);
      const Ref entry = make_entry(id);
      const std::uint64_t bucket = bucket_of(table, word(entry, types.entry.hash));
      init(entry, types.entry.next, at(table, bucket));
      set_at(table, bucket, entry);
      for (int i = 0; i < 2; ++i) {
        random = next_random(random);
        const Ref key = make_key(id - pick(random, std::min(id + 1, kRecentEntries)));
        checksum = mix(checksum, probe(table, key));
      }
      advance(kInsertionObjects);
      end_step();
    }
    for (std::uint64_t id = 0; id < size.entries; id += 97) {
      const Ref key = make_key(id);
      checksum = mix(checksum, probe(table, key));
      advance(kKeyObjects);
    }
    return checksum;
  }

 private:
  static constexpr std::uint64_t kRecentEntries = 1000;
  static constexpr std::uint64_t kKeyObjects = 2;
  static constexpr std::uint64_t kInsertionObjects = 3 * kKeyObjects + 2;

  static std::uint64_t bucket_of(Ref table, std::uint64_t hash) {
    return hash & (length(table) - 1);
  }
  static std::uint64_t scramble(std::uint64_t id) {
    const std::uint64_t once = next_random(id);
    return next_random(once ^ (once >> 29)) >> 8;
  }

  Ref make_key(std::uint64_t id) const {
    Frame<1> frame(mutator);
    const auto text = frame.hold(0, make_text(scramble(id), 16 + 8 * (id % 3)));
    std::uint64_t hash = 0;
    for (std::uint64_t i = 0; i < length(text) / 8; ++i) hash = mix(hash, words(text)[i]);
    const Ref string = make(types.string.type);
    init(string, types.string.text, text);
    word(string, types.string.hash) = hash >> 24;
    return string;
  }

  Ref make_entry(std::uint64_t id) const {
    Frame<2> frame(mutator);
    const auto key = frame.hold(0, make_key(id));
    const auto value = frame.hold(1, make_text(id, 32 + 8 * (id % 9)));
    const Ref entry = make(types.entry.type);
    init(entry, types.entry.key, key);
    init(entry, types.entry.value, value);
    word(entry, types.entry.hash) = word(key, types.string.hash);
    return entry;
  }

  // Moves the entries to a table of twice the length.
  Ref grow(Ref table) const {
    Frame<2> frame(mutator);
    const auto from = frame.hold(0, table);
    const auto to = frame.hold(1, make_table(2 * length(from)));
    for (std::uint64_t i = 0; i < length(from); ++i) {
      for (Ref entry = at(from, i); entry;) {
        const Ref following = get(entry, types.entry.next);
        const std::uint64_t bucket = bucket_of(to, word(entry, types.entry.hash));
        put(entry, types.entry.next, at(to, bucket));
        set_at(to, bucket, entry);
        entry = following;
      }
      advance(1);
      poll();
    }
    return to;
  }

  // A word of the value of a key that is there.
  std::uint64_t probe(Ref table, Ref key) const {
    return words(get(find(table, key), types.entry.value))[1];
  }

  Ref find(Ref table, Ref key) const {
    const std::uint64_t hash = word(key, types.string.hash);
    Ref entry = at(table, bucket_of(table, hash));
    for (; entry; entry = get(entry, types.entry.next)) {
      if (word(entry, types.entry.hash) == hash && is_equal(get(entry, types.entry.key), key))
        break;
    }
    return entry;
  }

  bool is_equal(Ref one, Ref other) const {
    const Ref a = get(one, types.string.text), b = get(other, types.string.text);
    return length(a) == length(b) && std::memcmp(bytes(a), bytes(b), length(a)) == 0;
  }
};

}  // namespace weir::classic
