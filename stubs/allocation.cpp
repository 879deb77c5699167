// Allocation from the TLAB: instances, arrays and clones.
#include <algorithm>
#include <array>
#include <limits>

#include "stubs/recipes.h"
#include "weir/detail/alignment.h"
#include "weir/detail/limits.h"

namespace weir {
namespace detail {
namespace {

constexpr std::uint64_t kMaxUnrolledBytes = 128;
constexpr std::uint64_t kMaxArrayHeaderBytes = 264;  // a tail may lie further in
constexpr std::uint64_t kMaxShortLength = std::numeric_limits<std::int32_t>::max();

// The first words of a new object, as far as they are constant.
class HeaderImage {
 public:
  HeaderImage(const Builder& b, const TypeInfo& type) {
    const VmSpec& vm = b.vm();
    const std::uint64_t distance = type.descriptor - vm.type_base;
    const std::uint64_t word = distance >> vm.type_shift;
    const int width = 8 * vm.type_bytes - vm.type_bit_offset;
    if (word << vm.type_shift != distance || (width < 64 && word >> width != 0)) {
      b.refuse_operation("the descriptor ", hex(type.descriptor.bits()),
                         " has no type word under this config: is the type from another heap?");
    }
    merge(0, vm.header_prototype, 8);
    merge(vm.type_offset, word << vm.type_bit_offset, vm.type_bytes);
  }

  // Fields are aligned, so none spans two words.
  void merge(std::uint32_t offset, std::uint64_t bits, std::uint32_t bytes) {
    words_[offset / 8] |= bits << (offset % 8 * 8);
    end_ = std::max(end_, offset + bytes);
  }

  std::uint32_t end() const { return end_; }
  std::uint64_t word_at(std::uint64_t offset) const {
    return offset < end_ ? words_[offset / 8] : 0;
  }

 private:
  std::array<std::uint64_t, 33> words_{};
  std::uint32_t end_ = 0;
};

// Where the elements of an array or a tail lie.
TailLayout elements_of(const TypeInfo& type) {
  if (type.tail.element_bytes != 0) return type.tail;
  return {type.layout.header_bytes(), static_cast<std::uint8_t>(1U << type.layout.element_shift())};
}

// Whether `fields` cover every byte of the word at `offset`.
bool covered(std::span<const Field> fields, std::uint64_t offset) {
  for (std::uint64_t byte = offset; byte < offset + 8; byte++) {
    const auto holds = [byte](const Field& field) {
      return byte - static_cast<std::uint64_t>(field.offset) < field.size_bytes;
    };
    if (std::ranges::none_of(fields, holds)) return false;
  }
  return true;
}

void write_words(Builder& b, Reg object, const HeaderImage& header, std::uint64_t end,
                 std::span<const Field> skipped) {
  for (std::uint64_t offset = 0; offset < end; offset += 8) {
    if (covered(skipped, offset)) continue;
    b.store({object, static_cast<std::int32_t>(offset)}, header.word_at(offset));
  }
}

// Zeroes from object + first up to `end`.
void zero_until(Builder& b, Reg object, std::uint64_t first, Reg end, bool may_be_empty) {
  b.note("zero the rest");
  const Temp cursor(b);
  const Label loop = b.new_label();
  const Label done = b.new_label();
  b.add(cursor, object, first);
  if (may_be_empty) b.branch(cursor, Cond::kAboveOrEqual, end, done, "nothing to zero");
  b.bind(loop);
  b.store({cursor}, 0);
  b.add(cursor, cursor, 8);
  b.branch(cursor, Cond::kBelow, end, loop, "more to zero");
  b.bind(done);
}

void load_top(Builder& b, Reg object) {
  b.note("object = TLAB top (thread + ", b.vm().tlab_top_offset, ")");
  b.load(object, b.thread_field(b.vm().tlab_top_offset));
}

// if (end > tlab.end) goto slow; tlab.top = end
void claim(Builder& b, Reg end, Label slow) {
  b.note("does it fit below the TLAB's end (thread + ", b.vm().tlab_end_offset, ")?");
  b.branch_mem(b.thread_field(b.vm().tlab_end_offset), Cond::kBelow, end, slow, "TLAB full");
  b.store(b.thread_field(b.vm().tlab_top_offset), end);
}

void report_failure(Builder& b, const Safepoint& at) {
  at.on_failure.is_valid() ? b.jump(at.on_failure) : b.fail(Failure::kUnhandledExhaustion);
}

// The shape of every allocation: `fast(slow)` inline, and `call()` of the runtime out of line.
void allocate_with(Builder& b, Reg result, const Safepoint& at, bool has_fast_path,
                   const auto& call, const auto& fast) {
  const Label done = b.new_label();
  const Label slow = b.cold_path([&] {
    call();
    b.branch(result, Cond::kNotEqual, 0, done, "runtime allocated");
    report_failure(b, at);
  });
  has_fast_path && !b.options().force_slow_paths ? fast(slow) : b.jump(slow);
  b.bind(done);
}

void allocate_fixed(Builder& b, Reg result, const HeaderImage& header, std::uint64_t size_bytes,
                    std::span<const Field> skipped, Label slow) {
  const Temp end(b);
  load_top(b, result);
  b.note("end = object + ", size_bytes);
  b.add(end, result, size_bytes);
  claim(b, end, slow);

  b.note("header ", Hex{header.word_at(0)}, ", and zeros");
  const std::uint64_t header_bytes = align_up(header.end(), 8);
  if (size_bytes <= header_bytes + kMaxUnrolledBytes) {
    return write_words(b, result, header, size_bytes, skipped);
  }
  write_words(b, result, header, header_bytes, skipped);
  zero_until(b, result, header_bytes, end, false);
}

void allocate_variable(Builder& b, Reg result, const TypeInfo& type, Reg length, Label slow) {
  const VmSpec& vm = b.vm();
  const std::uint32_t element_bytes = elements_of(type).element_bytes;
  const std::uint32_t header_bytes = elements_of(type).offset;
  b.note("leave lengths above ", kMaxInlineLength, " to the runtime");
  b.branch(length, Cond::kAbove, kMaxInlineLength, slow, "long array");

  // end = align(object + header + length * element_bytes); the object is aligned
  const Temp end(b);
  load_top(b, result);
  b.note("end = object + align(", header_bytes, " + length * ", element_bytes, ")");
  const std::uint32_t alignment = vm.object_alignment;
  const bool aligned = element_bytes % alignment == 0 && header_bytes % alignment == 0;
  const auto extra = static_cast<std::int32_t>(header_bytes + (aligned ? 0 : alignment - 1));
  b.address(end,
            indexed_place(b, {result, extra, length}, element_bytes, [&] { return Reg(end); }));
  if (!aligned) b.bit_and(end, end, ~std::uint64_t{alignment - 1});
  claim(b, end, slow);

  const HeaderImage header(b, type);
  const Field length_field{vm.array_length_offset, vm.array_length_bytes};
  b.note("header ", Hex{header.word_at(0)}, ", and the length at ", length_field.offset);
  const std::uint64_t unrolled_bytes = std::min(align_up(header_bytes, 8), kMaxArrayHeaderBytes);
  write_words(b, result, header, unrolled_bytes, {&length_field, 1});
  b.store({result, length_field.offset}, length, length_field.size_bytes);
  zero_until(b, result, unrolled_bytes, end, unrolled_bytes >= header_bytes);
}

void check_array_type(const Builder& b, const TypeInfo& type) {
  const VmSpec& vm = b.vm();
  const bool has_tail = type.tail.element_bytes != 0;
  if (!has_tail && !type.layout.is_array())
    b.refuse_operation("the type is no array, and has no tail");
  const std::uint32_t needed = std::max<std::uint32_t>(
      HeaderImage(b, type).end(), vm.array_length_offset + vm.array_length_bytes);
  if (has_tail) {
    if (type.tail.offset >= needed) return;
    b.refuse_operation("the tail at offset ", type.tail.offset,
                       " overlaps the header or the length");
  }
  if (type.layout.header_bytes() < needed || type.layout.element_shift() > 6) {
    b.refuse_operation("the layout helper ", hex(static_cast<std::uint32_t>(type.layout.bits())),
                       " has too small a header, or elements above 64 bytes");
  }
}

// The mask of a header field above its `low_bits`, or 0 if it lies in a later word.
std::uint64_t bits_in_first_word(int offset, int bytes, int low_bits) {
  if (offset >= 8) return 0;
  return ~std::uint64_t{0} >> (64 - 8 * bytes) >> low_bits << low_bits << (8 * offset);
}

void copy_into_tlab(Builder& b, Reg result, Reg object, Label slow) {
  const VmSpec& vm = b.vm();
  const Temp offset(b);
  size_by_layout(b, offset, object, slow, slow);
  const Temp word(b);
  load_top(b, result);
  b.add(word, result, offset);
  claim(b, word, slow);

  b.note("copy the words, the header last");
  const Label loop = b.new_label();
  b.bind(loop);
  b.sub(offset, offset, 8);
  b.load(word, {object, 0, offset});
  b.store({result, 0, offset}, word);
  b.branch(offset, Cond::kNotEqual, 0, loop, "more to copy");

  // The copy has its own age, hash and lock bits.
  b.note("keep only the type of the header");
  const std::uint64_t kept = bits_in_first_word(vm.type_offset, vm.type_bytes, vm.type_bit_offset) |
                             bits_in_first_word(vm.array_length_offset, vm.array_length_bytes, 0);
  if (kept == 0) return b.store({result}, vm.header_prototype);
  b.bit_and(word, word, kept);
  b.bit_or(word, word, vm.header_prototype);
  b.store({result}, word);
}

}  // namespace
}  // namespace detail

using namespace detail;

void Emitter::publish() {
  builder_->operation("publish", [&] {
    builder_->note("publish: StoreStore fence");
    builder_->emit({.code = OpCode::kStoreStoreFence});
  });
}

void Emitter::allocate_unpublished(Reg result, const TypeInfo& type,
                                   const std::vector<Field>& fields, const Safepoint& at) {
  Builder& b = *builder_;
  b.operation("allocate", [&] {
    b.check_result(result);
    if (type.tail.element_bytes != 0) b.refuse_operation("the type has a tail: use allocate_array");
    if (type.layout.is_array()) b.refuse_operation("the type is an array: use allocate_array");
    const HeaderImage header(b, type);
    const std::uint64_t size_bytes =
        align_up(type.layout.instance_bytes(), b.vm().object_alignment);
    if (type.layout.is_instance() && size_bytes < header.end()) {
      b.refuse_operation("an instance of ", size_bytes, " bytes has no room for its header");
    }
    for (const Field& field : fields) {
      const std::int64_t end = std::int64_t{field.offset} + field.size_bytes;
      if (field.offset < std::int64_t{header.end()} ||
          (type.layout.is_instance() && end > static_cast<std::int64_t>(size_bytes))) {
        b.refuse_operation("the field at offset ", field.offset, " is not inside the instance");
      }
    }
    allocate_with(
        b, result, at, !type.layout.needs_slow_path(),
        [&] { b.collecting_call(EntryId::kAllocateInstance, at, result, type.descriptor); },
        [&](Label slow) { allocate_fixed(b, result, header, size_bytes, fields, slow); });
  });
}

void Emitter::allocate(Reg result, const TypeInfo& type, const Safepoint& at) {
  builder_->operation("allocate", [&] {
    allocate_unpublished(result, type, {}, at);
    publish();
  });
}

void Emitter::allocate_array(Reg result, const TypeInfo& type, Reg length, const Safepoint& at) {
  Builder& b = *builder_;
  b.operation("allocate_array", [&] {
    b.check_input("the length", length);
    b.check_result(result, {length});
    check_array_type(b, type);
    const auto call = [&] {
      const Label skip = b.new_label();
      if (b.vm().array_length_bytes == 4) {
        // The runtime would see only the low half of such a length.
        b.move(result, 0);
        b.branch(length, Cond::kAbove, kMaxShortLength, skip, "impossible length");
      }
      b.collecting_call(EntryId::kAllocateArray, at, result, type.descriptor, length);
      b.bind(skip);
    };
    allocate_with(b, result, at, !type.tail.needs_slow_path, call,
                  [&](Label slow) { allocate_variable(b, result, type, length, slow); });
    publish();
  });
}

void Emitter::allocate_array(Reg result, const TypeInfo& type, std::uint64_t length,
                             const Safepoint& at) {
  Builder& b = *builder_;
  b.operation("allocate_array", [&] {
    const VmSpec& vm = b.vm();
    b.check_result(result);
    check_array_type(b, type);
    if (vm.array_length_bytes == 4 && length > kMaxShortLength) {
      b.move(result, 0);
      return report_failure(b, at);
    }
    allocate_with(
        b, result, at, length <= kMaxInlineLength && !type.tail.needs_slow_path,
        [&] {
          b.move(result, length);
          b.collecting_call(EntryId::kAllocateArray, at, result, type.descriptor, result);
        },
        [&](Label slow) {
          HeaderImage header(b, type);
          header.merge(vm.array_length_offset, length, vm.array_length_bytes);
          const TailLayout elements = elements_of(type);
          const std::uint64_t size_bytes =
              align_up(elements.offset + length * elements.element_bytes, vm.object_alignment);
          allocate_fixed(b, result, header, size_bytes, {}, slow);
        });
    publish();
  });
}

void Emitter::clone(Reg result, Reg object, const Safepoint& at) {
  Builder& b = *builder_;
  b.operation("clone", [&] {
    b.check_input("the object", object);
    b.check_result(result, {object});
    allocate_with(
        b, result, at, true, [&] { b.collecting_call(EntryId::kClone, at, result, object); },
        [&](Label slow) { copy_into_tlab(b, result, object, slow); });
    publish();
  });
}

}  // namespace weir
