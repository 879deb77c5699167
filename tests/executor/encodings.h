// Finds encodings of every form that the executor accepts, by changing those found so far at
// random. It knows next to nothing of the ISAs, so it also finds encodings that no assembler would
// choose.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "snapshot.h"
#include "verify/proofs/machine/executor.h"
#include "verify/random.h"

namespace weir::executor_test {

using testing::Random;
using testing::proofs::Executor;
using Bytes = std::vector<std::uint8_t>;

inline Bytes bytes_of(std::uint32_t word) {
  Bytes bytes(sizeof word);
  std::memcpy(bytes.data(), &word, sizeof word);
  return bytes;
}

inline std::uint32_t word_of(const Bytes& bytes) {
  std::uint32_t word = 0;
  std::memcpy(&word, bytes.data(), sizeof word);
  return word;
}

// Forms that lie far from all others.
inline std::vector<Bytes> lonely_encodings(Isa isa) {
  if (isa == Isa::kX64) {
    return {{0x75, 0x03, 0xc5, 0xf8, 0x77}, {0xc5, 0xf8, 0x77},
            {0xf3, 0x0f, 0x1e, 0xfa},       {0x0f, 0xae, 0xf0},
            {0x48, 0x0f, 0xae, 0x20},       {0xc5, 0xfc, 0x28, 0x00},
            {0xf3, 0x0f, 0x6f, 0x00},       {0xf2, 0x0f, 0x10, 0x00},
            {0xc5, 0xfd, 0x6f, 0x00},       {0xf0, 0x0f, 0xb1, 0x00},
            {0xf0, 0x83, 0x00, 0x00},       {0x8b, 0x05, 0, 0x10, 0, 0}};
  }
  std::vector<Bytes> words;
  // udf, nop, clrex, dmb, brk, ret, ldaxr, casal, ldapr, sxtb, uxtb, cset, and ldr of a literal
  for (const std::uint32_t word :
       {0U, 0xd503'201fU, 0xd503'3f5fU, 0xd503'3bbfU, 0xd420'0000U, 0xd65f'03c0U, 0xc85f'fc20U,
        0xc8e0'fc41U, 0xf8bf'c020U, 0x9340'1c20U, 0x5300'1c20U, 0x9a9f'17e0U, 0x5800'5000U}) {
    words.push_back(bytes_of(word));
  }
  return words;
}

inline void change_x64(Bytes& bytes, Random& random) {
  const auto any = [&] { return std::uint8_t(random.bits()); };
  const auto place =
      bytes.begin() + std::ptrdiff_t(random.below(std::min<std::size_t>(bytes.size(), 5)));
  switch (random.below(7)) {
    case 0:
      bytes.insert(bytes.begin(), random.pick<std::uint8_t>(
                                      {0x66, 0x66, 0xf0, 0xf0, 0xf2, 0xf3, 0x67, 0x64, 0x0f}));
      return;
    case 1:
      bytes.insert(place, std::uint8_t(0x40 + random.below(16)));
      return;
    case 2:
      if (bytes.size() > 1) bytes.erase(place);
      return;
    case 3:
      *place ^= std::uint8_t(1 << random.below(8));
      return;
    case 4:
      bytes.back() = random.pick<std::uint8_t>({0, 1, 31, 32, 63, 64, 0x7f, 0x80, 0xff});
      return;
    case 5:
      return std::generate(place, bytes.end(), any);
    default:
      *place = any();
  }
}

inline void change_a64(Bytes& bytes, Random& random) {
  std::uint32_t word = word_of(bytes);
  const auto any_field = [&] { return random.pick({0, 5, 10, 16}); };
  if (random.one_in(2)) {
    word ^= 1U << random.below(32);
  } else {
    const int low_bit = any_field();
    const std::uint32_t id = random.pick(
        {0U, 31U, word >> any_field() & 31, random.between(0U, 31U), random.between(0U, 31U)});
    word = (word & ~(31U << low_bit)) | id << low_bit;
  }
  bytes = bytes_of(word);
}

// Up to `count` for each accepted form. One that is never found has none.
inline std::map<std::string, std::vector<Bytes>> find_encodings(Isa isa, std::size_t count,
                                                                Random& random) {
  constexpr std::size_t kSlotBytes = 16;
  constexpr std::size_t kBatch = 4096;
  constexpr int kMaxRounds = 400;
  std::map<std::string, std::vector<Bytes>> found;
  for (const std::string& form : Executor::accepted_forms(isa)) found[form] = {};

  std::vector<Bytes> parents = lonely_encodings(isa);
  for (int round = 0; round < kMaxRounds; round++) {
    Bytes batch(kBatch * kSlotBytes);
    for (std::size_t i = 0; i < batch.size(); i += 4)
      std::ranges::copy(bytes_of(std::uint32_t(random.bits())), &batch[i]);
    for (std::size_t i = 0; i < kBatch * 7 / 8; i++) {  // the rest stays random
      Bytes child = parents[random.below(parents.size())];
      while (!random.one_in(4))
        isa == Isa::kX64 ? change_x64(child, random) : change_a64(child, random);
      std::copy_n(child.begin(), std::min(child.size(), kSlotBytes), &batch[i * kSlotBytes]);
    }

    Executor decoder(isa, batch, 0);
    for (std::size_t at = 0; at < batch.size(); at += kSlotBytes) {
      const auto form = found.find(decoder.form_at(at));
      if (form == found.end()) continue;
      const Bytes bytes(&batch[at], &batch[at] + decoder.size_at(at));
      std::vector<Bytes>& known = form->second;
      if (std::ranges::count(known, bytes) != 0) continue;
      (known.size() < count ? known.emplace_back() : known[random.below(count)]) = bytes;
    }

    parents = lonely_encodings(isa);
    bool has_all = true;
    for (const auto& [form, known] : found) {
      has_all = has_all && !known.empty();
      if (!known.empty()) parents.push_back(known[random.below(known.size())]);
    }
    if (has_all && std::size_t(round) >= count) break;
  }
  return found;
}

}  // namespace weir::executor_test
