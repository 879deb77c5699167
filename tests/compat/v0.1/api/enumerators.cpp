// The released enumerators keep their values. Later ones may follow them.
#include <weir/dump.h>
#include <weir/emitter.h>
#include <weir/heap.h>
#include <weir/testing/listing.h>
#include <weir/testing/verify.h>

namespace frozen {
using namespace weir;
using namespace weir::testing;

template <class Enum>
constexpr bool count_from(int value, std::initializer_list<Enum> enumerators) {
  for (const Enum enumerator : enumerators) {
    if (static_cast<int>(enumerator) != value++) return false;
  }
  return true;
}

static_assert(std::is_same_v<std::underlying_type_t<SlotKind>, std::uint8_t>);
static_assert(count_from(0, {SlotKind::kEncoded, SlotKind::kRaw, SlotKind::kValue}));

static_assert(std::is_same_v<std::underlying_type_t<Isa>, std::uint8_t>);
static_assert(count_from(0, {Isa::kX64, Isa::kA64}));

static_assert(std::is_same_v<std::underlying_type_t<Error::Kind>, int>);
static_assert(count_from(0, {Error::Kind::kInvalid, Error::Kind::kSystem}));

static_assert(std::is_same_v<std::underlying_type_t<Recipe>, std::uint8_t>);
static_assert(
    count_from(0, {Recipe::kLoad,         Recipe::kLoadAcquire,   Recipe::kLoadWeak,
                   Recipe::kLoadElement,  Recipe::kStore,         Recipe::kStoreRelease,
                   Recipe::kStoreElement, Recipe::kStoreOwned,    Recipe::kCompareAndSwap,
                   Recipe::kExchange,     Recipe::kCopySlots,     Recipe::kFillSlots,
                   Recipe::kAllocate,     Recipe::kAllocateArray, Recipe::kAllocateFixedArray,
                   Recipe::kClone,        Recipe::kObjectSize,    Recipe::kLoadType,
                   Recipe::kIsSubtype,    Recipe::kIsInstance,    Recipe::kCanStore,
                   Recipe::kBox,          Recipe::kUnbox,         Recipe::kIsRef,
                   Recipe::kPoll}));

static_assert(std::is_same_v<std::underlying_type_t<RefEncoding>, std::uint8_t>);
static_assert(count_from(0, {RefEncoding::kRaw, RefEncoding::kCompressed, RefEncoding::kTagged,
                             RefEncoding::kNanBox}));

static_assert(std::is_same_v<std::underlying_type_t<Barrier>, std::uint8_t>);
static_assert(count_from(0, {Barrier::kCard, Barrier::kCardCond, Barrier::kG1, Barrier::kG1Lean}));

static_assert(std::is_same_v<std::underlying_type_t<Failure>, std::uint64_t>);
static_assert(count_from(1, {Failure::kUnhandledExhaustion, Failure::kNotNonNull, Failure::kNotNull,
                             Failure::kNotNonRef, Failure::kNotUninitialized, Failure::kNotRoot,
                             Failure::kSlotOutsideHeap, Failure::kNotFresh}));

static_assert(std::is_same_v<std::underlying_type_t<DumpFormat>, std::uint8_t>);
static_assert(count_from(0, {DumpFormat::kRawHeap1, DumpFormat::kRawHeap2,
                             DumpFormat::kHeapSnapshot}));

static_assert(std::is_same_v<std::underlying_type_t<Type::Kind>, std::uint8_t>);
static_assert(count_from(0, {Type::Kind::kInstance, Type::Kind::kInterface, Type::Kind::kRefArray,
                             Type::Kind::kDataArray}));

static_assert(std::is_same_v<std::underlying_type_t<Collector>, std::uint8_t>);
static_assert(count_from(0, {Collector::kThroughput, Collector::kLowPause}));

static_assert(std::is_same_v<std::underlying_type_t<Phase>, std::uint8_t>);
static_assert(count_from(0, {Phase::kYoung, Phase::kMixed, Phase::kFull, Phase::kRemark,
                             Phase::kPacing, Phase::kRoots, Phase::kCards, Phase::kEvacuate,
                             Phase::kPromote, Phase::kMark, Phase::kWeak, Phase::kCompact,
                             Phase::kConcurrentMark, Phase::kConcurrentSweep}));

static_assert(std::is_same_v<std::underlying_type_t<Assembler>, std::uint8_t>);
static_assert(count_from(0, {Assembler::kAsmjit, Assembler::kXbyak}));

static_assert(std::is_same_v<std::underlying_type_t<Thunks>, std::uint8_t>);
static_assert(count_from(0, {Thunks::kShow, Thunks::kHide}));

static_assert(std::is_same_v<std::underlying_type_t<Mutant::Fate>, std::uint8_t>);
static_assert(count_from(0, {Mutant::Fate::kCaught, Mutant::Fate::kSurvived,
                             Mutant::Fate::kEquivalent}));

}  // namespace frozen
