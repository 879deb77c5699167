// A JIT's own assembler, as small as will do: it pastes fragments into one function, for a code
// space to load.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tests/capi/fixture.h"

namespace capi_test {

using Bytes = std::vector<std::uint8_t>;

#if defined(__x86_64__)
inline constexpr std::uint32_t kArguments[] = {7, 6}, kResult = 0;
inline constexpr std::uint32_t kThread = 15, kKept = 3, kSpare = 1;
inline const Bytes kNoOp = {0x90};

inline Bytes copy(std::uint32_t to, std::uint32_t from) {
  return {static_cast<std::uint8_t>(0x48 | (from >> 3) << 2 | to >> 3), 0x89,
          static_cast<std::uint8_t>(0xc0 | (from & 7) << 3 | (to & 7))};
}
inline Bytes set(std::uint32_t to, std::uint64_t number) {
  Bytes bytes = {static_cast<std::uint8_t>(0x48 | to >> 3),
                 static_cast<std::uint8_t>(0xb8 | (to & 7))};
  for (int shift = 0; shift < 64; shift += 8)
    bytes.push_back(static_cast<std::uint8_t>(number >> shift));
  return bytes;
}
#else
inline constexpr std::uint32_t kArguments[] = {0, 1}, kResult = 0;
inline constexpr std::uint32_t kThread = 28, kKept = 19, kSpare = 2;
inline const Bytes kNoOp = {0x1f, 0x20, 0x03, 0xd5};

inline Bytes copy(std::uint32_t to, std::uint32_t from) {
  return {static_cast<std::uint8_t>(0xe0 | to), 0x03, static_cast<std::uint8_t>(from), 0xaa};
}
inline Bytes set(std::uint32_t to, std::uint64_t number) {
  Bytes bytes;
  for (std::uint64_t i = 0; i < 4; i++) {
    const std::uint64_t movk = 0xf280'0000 | i << 21 | (number >> 16 * i & 0xffff) << 5 | to;
    for (int shift = 0; shift < 32; shift += 8)
      bytes.push_back(static_cast<std::uint8_t>(movk >> shift));
  }
  return bytes;
}
#endif

inline constexpr weir_frame kFunctionFrame = {32, 1U << kThread | 1U << kKept, 0};

inline std::uint64_t bits_of(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

// Builds `Ref f(weir_thread*, Ref kept)`, in which kKept is live at every safepoint. Each method
// that pastes gives the offset of the hot part.
class Paster {
 public:
  explicit Paster(const weir_config* config) : config_(config) {
    add(weir_fragment_prologue, kFunctionFrame);
    put(copy(kThread, kArguments[0]));
    put(copy(kKept, kArguments[1]));
  }
  Paster(const Paster&) = delete;
  Paster& operator=(const Paster&) = delete;
  ~Paster() {
    for (const weir_placement& placement : placements)
      weir_fragment_free(const_cast<weir_fragment*>(placement.fragment));
  }

  void put(const Bytes& own) { bytes.insert(bytes.end(), own.begin(), own.end()); }

  // `make` is a weir_fragment_ function, and `arguments` are those between its first and last.
  std::uint32_t add(const auto& make, const auto&... arguments) {
    weir_fragment* fragment = nullptr;
    if (make(config_, arguments..., &fragment) != WEIR_OK)
      throw std::runtime_error(weir_last_error());
    placements.push_back({fragment, {size(), 0}});
    bytes.resize(size() + fragment->size_bytes[WEIR_HOT]);
    return placements.back().offsets[WEIR_HOT];
  }
  std::uint32_t recipe(weir_recipe recipe, std::uint32_t result, std::uint32_t first = 0,
                       std::uint32_t second = 0) {
    recipe.struct_size = sizeof recipe;
    const weir_registers registers = {sizeof registers, kThread, result, {first, second}, 3U << 10};
    return add(weir_fragment_recipe, &recipe, &registers);
  }
  std::uint32_t call_runtime(weir_function callee) {
    return add(weir_fragment_call_runtime, kThread, callee);
  }
  void load_constant(std::uint32_t result, weir_slot slot) {
    put(set(kSpare, bits_of(slot.address)));
    recipe({.name = "load", .slot_kind = slot.kind}, result, kSpare);
  }
  void leave() { add(weir_fragment_epilogue, kFunctionFrame); }
  void leave_with(std::uint32_t result) {
    put(copy(kResult, result));
    leave();
  }

  // Appends the cold parts. The result points into this.
  weir_code finish() {
    for (weir_placement& placement : placements) {
      placement.offsets[WEIR_COLD] = size();
      bytes.resize(size() + placement.fragment->size_bytes[WEIR_COLD]);
    }
    for (const auto& [fragment, offsets] : placements) {
      EXPECT_EQ(weir_fragment_place(fragment, bytes.data() + offsets[WEIR_HOT],
                                    bytes.data() + offsets[WEIR_COLD]),
                WEIR_OK);
      if (!fragment->may_collect) continue;
      maps.push_back({offsets[fragment->safepoint_part] + fragment->safepoint_offset, 1, &kept_});
    }
    std::ranges::sort(maps, {}, &weir_stack_map::return_offset);
    range = {"pasted", 0, size(), kFunctionFrame};
    return {sizeof(weir_code),
            bytes.data(),
            size(),
            weir_config_fingerprint(config_),
            &range,
            1,
            maps.data(),
            maps.size(),
            placements.data(),
            placements.size()};
  }

  Bytes bytes;
  weir_code_range range{};
  std::vector<weir_placement> placements;
  std::vector<weir_stack_map> maps;

 private:
  std::uint32_t size() const { return static_cast<std::uint32_t>(bytes.size()); }

  const weir_config* config_;
  weir_live kept_ = {WEIR_LIVE_REF, {kKept}};
};

// A heap with the collector that the parameter names, and a code space.
class WithSpace : public CApi, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    open({.struct_size = sizeof(weir_heap_options), .collector = GetParam()});
    current_heap = heap;
    ASSERT_OK(weir_code_space_new(heap, 0, &space));
    ASSERT_OK(weir_constants_new(heap, &constants));
    config = weir_code_space_config(space);
  }
  void TearDown() override {
    for (weir_loaded_code* code : loaded_) weir_loaded_code_free(code);
    weir_constants_free(constants);
    weir_code_space_free(space);
    CApi::TearDown();
  }

  // It takes `constants`, and is freed with the fixture.
  weir_loaded_code* load(const weir_code& code) {
    weir_loaded_code* loaded = nullptr;
    if (weir_load_code(space, &code, constants, &loaded) != WEIR_OK)
      throw std::runtime_error(weir_last_error());
    return loaded_.emplace_back(loaded);
  }
  // A function that gives `number`, after it has called `callee` if there is one.
  const void* function_giving(std::uint64_t number, weir_function callee = nullptr) {
    Paster f(config);
    if (callee != nullptr) f.call_runtime(callee);
    f.put(set(kResult, number));
    f.leave();
    return weir_loaded_code_start(load(f.finish()));
  }

  static weir_status call(weir_thread* caller, const void* function, weir_ref kept,
                          std::uint64_t* result) {
    const std::uint64_t arguments[] = {bits_of(caller), bits_of(kept)};
    return weir_call(caller, function, arguments, 2, result);
  }
  std::uint64_t run(const weir_loaded_code* code, weir_ref kept = nullptr) {
    std::uint64_t result = 0;
    EXPECT_EQ(call(thread, weir_loaded_code_start(code), kept, &result), WEIR_OK)
        << weir_last_error();
    return result;
  }
  weir_ref run_for_ref(const weir_loaded_code* code, weir_ref kept = nullptr) {
    return reinterpret_cast<weir_ref>(run(code, kept));
  }
  weir_value box(weir_ref object) const { return weir_box(thread, object, 0); }
  std::uint64_t used_bytes() const { return weir_code_space_used_bytes(space); }

  // For emitted code to call.
  static void collect() { EXPECT_EQ(weir_collect(current_heap), WEIR_OK); }
  static void collect_young() { EXPECT_EQ(weir_collect_young(current_heap), WEIR_OK); }

  static inline weir_heap* current_heap = nullptr;
  weir_code_space* space = nullptr;
  const weir_config* config = nullptr;
  weir_constants* constants = nullptr;

 private:
  std::vector<weir_loaded_code*> loaded_;
};

inline auto both_collectors() { return testing::Values("throughput", "low-pause"); }

}  // namespace capi_test
