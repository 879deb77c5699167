// What x86-64's instructions on vectors do: those that save, restore and clear them.
#include <array>
#include <functional>

#include "verify/proofs/machine/instruction.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace weir::testing::proofs::x64 {
namespace {

constexpr int kXmmLanes = 2;
constexpr int kYmmLanes = 4;
constexpr int kOldVectorCount = 16;

int number_of(const Argument& vector) { return static_cast<int>(vector.reg.id()); }

void require_avx(const Execution& x) {
  if (x.cpu.unit.lanes < kYmmLanes) throw Halt{Step::Kind::kRefused, "this CPU has no AVX for"};
}

// ---- Moves and logic

// AVX clears the lanes above those that it writes, and SSE keeps them.
enum class Extension : std::uint8_t { kSse, kAvx };
enum class Alignment : std::uint8_t { kAny, kWhole };

template <Extension kExtension, Alignment kAlignment>
void move_vector(Execution& x) {
  if (kExtension == Extension::kAvx) require_avx(x);
  const int lanes = x.width() / 64;
  const auto address = [&](const Argument& memory) {
    const Term place = address_of(x, memory);
    if (kAlignment == Alignment::kWhole) x.require_alignment(place, 8 * lanes);
    return place;
  };
  if (x[0].kind == Argument::Kind::kMemory)
    return x.store_lanes(number_of(x[1]), lanes, address(x[0]));
  const int target = number_of(x[0]);
  if (x[1].kind == Argument::Kind::kMemory) {
    x.load_lanes(target, lanes, address(x[1]));
  } else {
    for (int i = 0; i < lanes; i++) x.cpu.lane(target, i) = x.cpu.lane(number_of(x[1]), i);
  }
  if (kExtension == Extension::kAvx) x.clear_lanes_from(target, lanes);
}

void store_double(Execution& x) { x.store_lanes(number_of(x[1]), 1, address_of(x, x[0])); }

void load_double(Execution& x) {
  x.load_lanes(number_of(x[0]), 1, address_of(x, x[1]));
  x.cpu.lane(number_of(x[0]), 1) = constant(0);
}

template <Extension kExtension, class Operation>
void combine_vectors(Execution& x) {
  if (kExtension == Extension::kAvx) require_avx(x);
  const std::size_t last = x.in.arguments.size() - 1;
  const int lanes = x.width() / 64;
  for (int i = 0; i < lanes; i++) {
    x.cpu.lane(number_of(x[0]), i) =
        Operation()(x.cpu.lane(number_of(x[last - 1]), i), x.cpu.lane(number_of(x[last]), i));
  }
  if (kExtension == Extension::kAvx) x.clear_lanes_from(number_of(x[0]), lanes);
}

// Under the condition of a branch over it, which would otherwise double the paths at each call.
void zero_upper_lanes(Execution& x) {
  require_avx(x);
  const Term runs = x.condition();
  for (int vector = 0; vector < kOldVectorCount; vector++) {
    for (int i = kXmmLanes; i < x.cpu.unit.lanes; i++) {
      x.cpu.lane(vector, i) = select(runs, constant(0), x.cpu.lane(vector, i));
    }
  }
}

// ---- The whole state. x87 and MXCSR are moved as words that mean nothing.

constexpr std::uint64_t kAllComponents = 0xe7;  // x87, SSE, AVX, and the three of AVX-512
constexpr std::uint64_t kHeaderOffset = 512;
constexpr std::uint64_t kYmmOffset = 576;

// Where AVX-512's components lie, which differs between makers.
std::uint64_t component_offset(unsigned component) {
  static const std::array<std::uint64_t, 3> offsets = [] {
    std::array<std::uint64_t, 3> found = {1088, 1152, 1664};
#if defined(__x86_64__)
    for (unsigned i = 0; i < found.size() && __builtin_cpu_supports("avx512f"); i++) {
      std::array<unsigned, 4> answer{};
      __cpuid_count(0xd, 5 + i, answer[0], answer[1], answer[2], answer[3]);
      found[i] = answer[1];
    }
#endif
    return found;
  }();
  return offsets.at(component - 5);
}

enum class Direction : std::uint8_t { kSave, kRestore };

// Moves words between the CPU and consecutive places in a save area.
class SaveArea {
 public:
  SaveArea(Execution& x, Direction direction, int alignment)
      : x_(x), direction_(direction), start_(address_of(x, x[0])) {
    x.require_alignment(start_, alignment);
  }

  Access word_at(std::uint64_t offset) const { return {start_ + offset}; }

  void move_legacy_part() {
    for (Term& word : x_.cpu.x87) move(word);
    move_lanes(0, 0, kXmmLanes);
  }

  void move_extended_part() {
    offset_ = kYmmOffset;
    move_lanes(0, kXmmLanes, kYmmLanes);
    if (x_.cpu.masks.empty()) return;
    offset_ = component_offset(5);
    for (Term& mask : x_.cpu.masks) move(mask);
    offset_ = component_offset(6);
    move_lanes(0, kYmmLanes, x_.cpu.unit.lanes);
    offset_ = component_offset(7);
    move_lanes(kOldVectorCount, 0, x_.cpu.unit.lanes);
  }

 private:
  void move(Term& word) {
    if (direction_ == Direction::kSave) {
      x_.environment.store(word_at(offset_), word);
    } else {
      word = x_.environment.load(word_at(offset_));
    }
    offset_ += 8;
  }

  void move_lanes(int first_vector, int first_lane, int end_lane) {
    for (int vector = first_vector; vector < first_vector + kOldVectorCount; vector++) {
      for (int i = first_lane; i < end_lane; i++) move(x_.cpu.lane(vector, i));
    }
  }

  Execution& x_;
  Direction direction_;
  Term start_;
  std::uint64_t offset_ = 0;
};

template <Direction kDirection>
void move_legacy_state(Execution& x) {
  SaveArea(x, kDirection, 16).move_legacy_part();
}

// Those that edx:eax selects, and that the CPU has.
Term selected_components(Execution& x) {
  require_avx(x);
  const Term selection = concat(extract(x.cpu[Reg(2)], 0, 32), extract(x.cpu[Reg(0)], 0, 32));
  if (selection.value() != kAllComponents) {
    throw Halt{Step::Kind::kRefused, "edx:eax is not 0xe7 at"};
  }
  return constant(x.cpu.masks.empty() ? 7 : kAllComponents);
}

// The header says that every component is in use. A CPU may say otherwise of one that is in its
// initial state, which xrstor then brings back just the same.
void save_state(Execution& x) {
  const Term components = selected_components(x);
  SaveArea area(x, Direction::kSave, 64);
  area.move_legacy_part();
  area.move_extended_part();
  const Access header = area.word_at(kHeaderOffset);
  x.environment.store(header, x.environment.load(header) | components);
}

void restore_state(Execution& x) {
  const Term components = selected_components(x);
  SaveArea area(x, Direction::kRestore, 64);
  const auto header = [&](std::uint64_t index) {
    return x.environment.load(area.word_at(kHeaderOffset + 8 * index));
  };
  if (!x.decide(equal(header(0), components) & equal(header(1) | header(2), 0))) {
    throw Halt{Step::Kind::kRefused, "the header is not what xsave makes of zeros, at"};
  }
  area.move_legacy_part();
  area.move_extended_part();
}

}  // namespace

// vN is one of the first 16 vectors, with N bits.
void accept_vector_forms(Forms& forms) {
  using enum Extension;
  constexpr std::string_view kMoves = "v#, v#|v#, m#|m#, v#";
  forms.accept("movaps|movdqa", kMoves, "128", move_vector<kSse, Alignment::kWhole>);
  forms.accept("movups|movdqu", kMoves, "128", move_vector<kSse, Alignment::kAny>);
  forms.accept("vmovaps|vmovdqa", kMoves, "128|256", move_vector<kAvx, Alignment::kWhole>);
  forms.accept("vmovups|vmovdqu", kMoves, "128|256", move_vector<kAvx, Alignment::kAny>);
  forms.accept("movsd", "m64, v128", "", store_double);
  forms.accept("movsd", "v128, m64", "", load_double);
  forms.accept("xorps|pxor", "v128, v128", "", combine_vectors<kSse, std::bit_xor<>>);
  forms.accept("vxorps|vpxor", "v#, v#, v#", "128|256", combine_vectors<kAvx, std::bit_xor<>>);
  forms.accept("vorps", "v#, v#, v#", "128|256", combine_vectors<kAvx, std::bit_or<>>);
  forms.accept("vzeroupper|jne over vzeroupper", "", "", zero_upper_lanes);
  forms.accept("fxsave64", "m", "", move_legacy_state<Direction::kSave>);
  forms.accept("fxrstor64", "m", "", move_legacy_state<Direction::kRestore>);
  forms.accept("xsave64", "m", "", save_state);
  forms.accept("xrstor64", "m", "", restore_state);
}

}  // namespace weir::testing::proofs::x64
