#include "verify/proofs/spec/specification.h"

#include "verify/proofs/spec/symbolic_source.h"

namespace weir_symbolic {
namespace {

using Bits = std::word_u64;
using Path = detail::BasicInterpreter<detail::AnyVm>;

// ---- Calls

Bits bits_of(const Bits& bits) { return bits; }
Bits bits_of(const Address& address) { return address.bits(); }
Bits bits_of(const Value& value) { return value.bits(); }
Bits bits_of(const Ref& object) { return object.address().bits(); }
Bits bits_of(const Thread& thread) { return thread.address().bits(); }

// ---- Constants

class NumberReader {
 public:
  explicit NumberReader(std::span<const std::uint64_t> numbers) : numbers_(numbers) {}

  template <class T>
  void operator()(T& field) {
    field = static_cast<T>(next());
  }
  void operator()(Facts& facts) { facts = Facts(static_cast<std::uint32_t>(next())); }
  void operator()(WeakConstant& constant) { constant = WeakConstant(Address(next())); }
  void operator()(OptionalOffset& offset) {
    const bool is_set = next() != 0;
    const auto bytes = static_cast<std::int32_t>(next());
    offset = is_set ? OptionalOffset(bytes) : std::nullopt;
  }

 private:
  std::uint64_t next() { return numbers_[at_++]; }

  std::span<const std::uint64_t> numbers_;
  std::size_t at_ = 0;
};

// ---- Each recipe's twin

Bits run_recipe(const Path& path, Recipe recipe, const Stub& stub, const RefCodec& refs,
                const std::vector<Bits>& in) {
  const auto object = [&] { return Ref(Address(in.at(0))); };
  const auto value = [&] { return Value(in.back()); };
  const Field first{.offset = stub.offset, .kind = stub.kind};
  const TailField elements{first, refs.of(stub.kind).slot_bytes()};
  const TailField tail{first, stub.stride_bytes};
  const auto field = [&] { return Path::field(object(), first); };
  const auto element = [&](const TailField& of, const Bits& index) {
    return Path::element(object(), of, index);
  };
  const auto pointee = [&](std::size_t i) { return Slot{Address(in.at(i)), stub.kind}; };
  const Slot root{stub.root, stub.kind};
  const Facts facts = stub.facts;

  using enum Recipe;
  // clang-format off
  switch (recipe) {
    case kLoad: return bits_of(path.load(field()));
    case kLoadAcquire: return bits_of(path.load_acquire(field()));
    case kLoadWeak: return bits_of(path.load_weak(field()));
    case kLoadElement: return bits_of(path.load(element(elements, in[1])));
    case kLoadFixedElement: return bits_of(path.load(element(elements, stub.index)));
    case kLoadRoot: return bits_of(path.load(root));
    case kLoadTail:
      return bits_of(facts.any(kWeakSlot) ? path.load_weak(element(tail, in[1]))
                                          : path.load(element(tail, in[1])));
    case kElementAddress: return bits_of(Path::element_address(object(), tail, in[1]));
    case kLoadWeakConstant: return bits_of(path.load_weak_constant(stub.constant));
    case kIsCached: return path.is_cached(value(), stub.constant);

    case kStore: path.store(field(), value(), facts); break;
    case kStoreRelease: path.store_release(field(), value(), facts); break;
    case kStoreElement: path.store(element(elements, in[1]), value(), facts); break;
    case kStoreFixedElement: path.store(element(elements, stub.index), value(), facts); break;
    case kStoreTail: path.store(element(tail, in[1]), value(), facts); break;
    case kStoreOwned: path.store_owned(object(), pointee(1), value(), facts); break;
    case kStoreRoot: path.store(root, value(), kRoot); break;
    case kCompareAndSwap: return bits_of(path.compare_and_swap(field(), Value(in[1]), value(), facts));
    case kExchange: return bits_of(path.exchange(field(), value(), facts));
    case kCopySlots: path.copy_slots(pointee(0), pointee(1), in[2], facts); break;
    case kFillSlots: path.fill_slots(pointee(0), in[1], value(), facts); break;

    case kAllocate: return bits_of(path.allocate(stub.type));
    case kAllocateArray: return bits_of(path.allocate_array(stub.type, in[0]));
    case kAllocateFixedArray: return bits_of(path.allocate_array(stub.type, stub.length));
    case kClone: return bits_of(path.clone(object()));

    case kObjectSize: return path.object_size(object());
    case kLoadType: return bits_of(path.load_type(object()));
    case kArrayLength: return path.array_length(object());
    case kIsSubtype: return path.is_subtype(Address(in[0]), Address(in[1]));
    case kIsInstance: return path.is_instance(object(), stub.type);
    case kCanStore: return path.can_store(object(), value());

    case kBox: return bits_of(path.box(object(), stub.tag));
    case kUnbox: return bits_of(path.unbox(value()));
    case kIsRef: return path.is_ref(value());
    case kPoll: path.poll(); break;
  }
  // clang-format on
  return 0;
}

// VmConfig's constructor would work these out.
thread_local detail::Shortcuts given_shortcuts;

}  // namespace

template <class Result, class... Arguments>
// NOLINTNEXTLINE(performance-unnecessary-value-param): it has the type of the entry
Result SymbolicEntry<Result(Arguments...)>::call(Arguments... arguments) {
  const proofs::Term terms[] = {bits_of(arguments).term()...};
  const Bits result(proofs::word_context.world->call(proofs::word_context.callee, terms));
  if constexpr (std::same_as<Result, Ref>) {
    return Ref(Address(result));
  } else {
    return static_cast<Result>(result);
  }
}

// The spec was validated before it became numbers.
VmConfig::VmConfig(const VmSpec& spec)
    : spec_(spec), fingerprint_(0), shortcuts_(given_shortcuts) {}

}  // namespace weir_symbolic

namespace weir::testing::proofs {

struct Specification::Constants {
  weir_symbolic::VmConfig config;
  weir_symbolic::Stub stub;
};

Specification::Specification(std::span<const std::uint64_t> numbers) {
  weir_symbolic::NumberReader read(numbers);
  weir_symbolic::VmSpec spec;
  weir_symbolic::Stub stub;
  weir_symbolic::detail::for_each_field(spec, [&](const char*, auto& field) { read(field); });
  for_each_constant(weir_symbolic::given_shortcuts, stub, read);
  constants_ = std::make_unique<Constants>(Constants{weir_symbolic::VmConfig(spec), stub});
}

Specification::~Specification() = default;

Term Specification::run(World& world, Recipe recipe, Term thread,
                        std::span<const Term> inputs) const {
  namespace symbolic = weir_symbolic;
  word_context = {&world, {}};
  const symbolic::Path path(
      {constants_->config, symbolic::Thread(symbolic::Address(symbolic::Bits(thread)))});
  const std::vector<symbolic::Bits> words(inputs.begin(), inputs.end());
  return symbolic::run_recipe(path, static_cast<symbolic::Recipe>(recipe), constants_->stub,
                              constants_->config->refs, words)
      .term();
}

}  // namespace weir::testing::proofs
