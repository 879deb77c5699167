#include "src/dump/object_set.h"

namespace weir::dump {

void ObjectSet::add_chunk(std::size_t index) {
  chunks_[index] = std::make_unique<Chunk>();
  made_chunks_.push_back(index);
}

std::uint64_t ObjectSet::number_objects() {
  std::uint64_t count = 0;
  for (const std::unique_ptr<Chunk>& chunk : chunks_) {
    if (!chunk) continue;
    chunk->objects_before = count;
    for (std::size_t word = 0; word < kChunkWords; ++word) {
      chunk->objects_before_word[word] = static_cast<std::uint16_t>(count - chunk->objects_before);
      count += count_ones(chunk->words[word]);
    }
  }
  return count;
}

}  // namespace weir::dump
