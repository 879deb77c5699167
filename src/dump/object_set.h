// A set of objects that numbers them in address order, in 2% of the memory that they lie in.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include "weir/value.h"

namespace weir::dump {

// A bit for each word of the heap, in chunks that are made when they get their first object.
class ObjectSet {
 public:
  ObjectSet(Address heap_base, std::uint64_t heap_bytes)
      : base_(heap_base), heap_bytes_(heap_bytes), chunks_(heap_bytes / kChunkBytes + 1) {}

  // The other functions need this of their object.
  bool covers(Ref object) const { return object.address() - base_ < heap_bytes_; }

  bool contains(Ref object) const {
    const Place place = place_of(object);
    return chunks_[place.chunk] && (chunks_[place.chunk]->words[place.word] & place.bit) != 0;
  }

  // False if it was there already.
  bool insert(Ref object) {
    const Place place = place_of(object);
    if (!chunks_[place.chunk]) [[unlikely]] {
      add_chunk(place.chunk);
    }
    std::uint64_t& word = chunks_[place.chunk]->words[place.word];
    if ((word & place.bit) != 0) return false;
    word |= place.bit;
    return true;
  }

  // By ascending address. An object that `visit` inserts may be visited or not.
  template <class Visit>
  [[gnu::always_inline]] void for_each(Visit visit) const {
    for (std::size_t i = 0; i < chunks_.size(); ++i) {
      if (chunks_[i]) for_each_in(*chunks_[i], i, visit);
    }
  }

  // Removes and visits objects until none is left, those that `visit` inserts included.
  template <class Visit>
  void consume(Visit visit) {
    while (!made_chunks_.empty()) {
      const std::size_t index = made_chunks_.back();
      made_chunks_.pop_back();
      const std::unique_ptr<Chunk> chunk = std::move(chunks_[index]);
      for_each_in(*chunk, index, visit);
    }
  }

  // Numbers the objects from 0, and counts them.
  std::uint64_t number_objects();

  // Of a member, after number_objects().
  std::uint64_t index_of(Ref object) const {
    const Place place = place_of(object);
    const Chunk& chunk = *chunks_[place.chunk];
    return chunk.objects_before + chunk.objects_before_word[place.word] +
           count_ones(chunk.words[place.word] & (place.bit - 1));
  }

 private:
  static constexpr std::uint64_t kBitBytes = 8;
  static constexpr std::uint64_t kWordBytes = 64 * kBitBytes;
  static constexpr std::size_t kChunkWords = 512;
  static constexpr std::uint64_t kChunkBytes = kChunkWords * kWordBytes;

  struct Chunk {
    std::array<std::uint64_t, kChunkWords> words;
    std::array<std::uint16_t, kChunkWords> objects_before_word;
    std::uint64_t objects_before;
  };
  struct Place {
    std::size_t chunk;
    std::size_t word;
    std::uint64_t bit;
  };

  // On baseline x86-64, std::popcount is a call.
  static constexpr std::uint64_t count_ones(std::uint64_t bits) {
    bits -= bits >> 1 & 0x5555'5555'5555'5555;
    bits = (bits & 0x3333'3333'3333'3333) + (bits >> 2 & 0x3333'3333'3333'3333);
    return ((bits + (bits >> 4)) & 0x0f0f'0f0f'0f0f'0f0f) * 0x0101'0101'0101'0101 >> 56;
  }

  Place place_of(Ref object) const {
    const std::uint64_t offset = object.address() - base_;
    return {offset / kChunkBytes, offset / kWordBytes % kChunkWords,
            std::uint64_t{1} << (offset / kBitBytes % 64)};
  }

  template <class Visit>
  [[gnu::always_inline]] void for_each_in(const Chunk& chunk, std::size_t index,
                                          Visit& visit) const {
    Address start = base_ + index * kChunkBytes;
    for (std::uint64_t bits : chunk.words) {
      for (; bits != 0; bits &= bits - 1) {
        visit(Ref(start + static_cast<std::uint64_t>(std::countr_zero(bits)) * kBitBytes));
      }
      start += kWordBytes;
    }
  }

  void add_chunk(std::size_t index);

  Address base_;
  std::uint64_t heap_bytes_;
  std::vector<std::unique_ptr<Chunk>> chunks_;
  std::vector<std::size_t> made_chunks_;
};

}  // namespace weir::dump
