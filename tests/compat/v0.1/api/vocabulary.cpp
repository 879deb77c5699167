// Uses the value types, and VmConfig. What was constexpr is used in a constant expression.
#include <weir/error.h>
#include <weir/facts.h>
#include <weir/frame.h>
#include <weir/layout.h>
#include <weir/operands.h>
#include <weir/recipe.h>
#include <weir/ref_codec.h>
#include <weir/value.h>
#include <weir/vm_config.h>

#include "gives.h"

namespace frozen {
using namespace weir;

constexpr Address kSomewhere(64);
constexpr Ref kObject(kSomewhere);

static_assert(!Address() && kSomewhere.bits() == 64);
static_assert(kSomewhere + 8 == Address(72) && kSomewhere - 8 < kSomewhere);
static_assert((Address(56) += 8) - kSomewhere == 0);
static_assert(!Ref() && kObject.address() == kSomewhere && Ref() < kObject);
static_assert(Value() == Value(0) && Value(3).bits() == 3);
static_assert(Slot{kSomewhere} == Slot{kSomewhere, SlotKind::kEncoded});
static_assert(Thread() == Thread(Address()) && Thread(kSomewhere).address() == kSomewhere);

// Emitted code passes these as it passes a pointer.
template <class T>
constexpr bool kIsWord = sizeof(T) == 8 && std::is_trivially_copyable_v<T>;
static_assert(kIsWord<Address> && kIsWord<Ref> && kIsWord<Value> && kIsWord<Thread>);

static_assert(Facts() == Facts(0) && (kNonNull | kFresh).any(kFresh));
static_assert(kNonNull.bits() == 1 && kNull.bits() == 2 && kNotRef.bits() == 4);
static_assert(kFresh.bits() == 8 && kUninitialized.bits() == 16);
static_assert(kRoot.bits() == 32 && kWeakSlot.bits() == 64);

static_assert(kHostIsa == Isa::kX64 || kHostIsa == Isa::kA64);
static_assert(!Reg().is_valid() && Reg(3).id() == 3 && !Reg(3).is_virtual() && Reg(3) == Reg(3));
static_assert(RegSet().size() == 0 && RegSet{Reg(1), Reg(2)}.mask() == 6);
static_assert((RegSet::from_mask(2) | RegSet::from_mask(4)) == RegSet::from_mask(6));
static_assert([] {
  RegSet set;
  set.add(Reg(3));
  return set.contains(Reg(3));
}());
static_assert(!Label().is_valid() && Label(7).id() == 7 && Label(7) == Label(7));

constexpr FrameInfo kFrame = FrameInfo::with(16, {Reg(3)}, 3);
static_assert(kFrame.return_pc_offset() == 40 && kFrame.saved_bytes() == 32);
static_assert(kFrame.local_bytes() == 16 && FrameInfo::with(8).size_bytes == 16);
static_assert(Location(Reg(3)).reg == Reg(3) && Location::stack(8).stack_offset == 8);
static_assert(Location() == Location::stack(0));

constexpr LayoutHelper kBytes = LayoutHelper::array(false, 16, 0, 8);
static_assert(LayoutHelper() == LayoutHelper(0) && LayoutHelper::kHeaderBytesShift == 16);
static_assert(LayoutHelper::instance(24).is_instance() && LayoutHelper::instance(24).bits() == 24);
static_assert(LayoutHelper::instance(24, true).needs_slow_path());
static_assert(LayoutHelper::instance(24, true).instance_bytes() == 24);
static_assert(kBytes.is_array() && LayoutHelper::array(true, 16, 3).is_ref_array());
static_assert(kBytes.header_bytes() == 16 && kBytes.element_type() == 8);
static_assert(kBytes.element_shift() == 0);
static_assert(kBytes.array_bytes(1) == 24 && kBytes.array_bytes(1, 16) == 32);

constexpr RefCodec kTagged = RefCodec::tagged();
constexpr RefCodec kCompressed = RefCodec::compressed();
static_assert(kCompressed == RefCodec::compressed(Address(), 3));
static_assert(kTagged == RefCodec::tagged(1, 1) && kTagged.of(SlotKind::kRaw) == RefCodec::raw());
static_assert(RefCodec::nanbox() == RefCodec::nanbox(0xfffcULL << 48, 0xfffcULL << 48));
static_assert(kTagged.has_tags() && kTagged.is_ref(Value(65)));
static_assert(kTagged.box(kObject) == Value(65) && kTagged.box(kObject, 2) == Value(67));
static_assert(kTagged.unbox(Value(65)) == kObject &&
              kTagged.moved(Value(11), kObject) == Value(67));
static_assert(kCompressed.slot_shift() == 2 && kCompressed.slot_bytes() == 4);
static_assert(kCompressed.encode(Value(64)) == 8 && kCompressed.decode(8) == Value(64));

static_assert(has_satb(Barrier::kG1) && !has_satb(Barrier::kCard));

void use_memory(Ref object, const RefCodec& codec, int* pointer) {
  gives<int*>(Address::of(pointer).as<int>());
  gives<double&>(object.at<double>(8));
  gives<Value>(codec.read(object.address()));
  codec.write(object.address(), Value());
}

void use_errors() {
  static_assert(std::is_base_of_v<std::runtime_error, Error>);
  const Error error("message");
  gives<Error::Kind>(error.kind());
  throw Error("message", Error::Kind::kSystem);
}

void use_names() {
  gives<std::string>(name_of(Isa::kX64, Reg(0)));
  gives<std::string_view>(name_of(Barrier::kCard));
  gives<std::string_view>(name_of(RefEncoding::kRaw));
  gives<Barrier>(parse_barrier("card"));
  gives<RefEncoding>(parse_ref_encoding("raw"));
  gives<std::span<const RecipeInfo>>(all_recipes());
  gives<const RecipeInfo&>(info_of(Recipe::kStore));
  gives<Recipe>(parse_recipe("store"));
}

void use_config(const VmSpec& spec) {
  static_assert(std::is_same_v<OptionalOffset, std::optional<std::int32_t>>);
  const VmConfig config(spec);
  gives<VmConfig>(VmConfig::parse(std::string_view()));
  gives<VmConfig>(VmConfig::load(std::filesystem::path()));
  gives<std::string>(config.to_json());
  gives<const VmSpec&>(*config);
  gives<const Entries&>(config->entries);
  gives<std::uint64_t>(config.fingerprint());
  gives<bool>(config == VmConfig(config));
  gives<bool>(spec == VmSpec());
  gives<bool>(spec.entries == Entries());
  gives<bool>(spec.entries.fail == Entry());
}

}  // namespace frozen
