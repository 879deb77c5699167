// How a program makes, reads and writes objects, whatever its roots.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <utility>

#include "bench/classic/types.h"
#include "tools/workloads/delay_meter.h"

namespace weir::classic {

// One thread's. References are raw or compressed, so a Value is the object's address.
class Objects {
 public:
  // `between_steps` runs while the program holds references in its locals. It may collect or park.
  Objects(Mutator& mutator, const Types& types, std::function<void()> between_steps = {})
      : mutator(mutator), types(types), between_steps_(std::move(between_steps)) {}

  // Has the programs tell `meter` of their work. It must outlive them.
  void report_to(workloads::DelayMeter& meter) { meter_ = &meter; }

 protected:
  // ---- These may collect. An allocation throws if the heap is exhausted.

  [[gnu::always_inline]] Ref make(const Type& type) const {
    return require(mutator.allocate(type));
  }
  [[gnu::always_inline]] Ref make_bytes(std::uint64_t length) const {
    return require(mutator.allocate_array(types.bytes, length));
  }
  Ref make_table(std::uint64_t length) const {
    return require(mutator.allocate_array(types.table, length));
  }
  // Bytes that hold the words `first`, `first + 8` and so on. The length is a multiple of 8.
  [[gnu::always_inline]] Ref make_text(std::uint64_t first, std::uint64_t length) const {
    const Ref text = make_bytes(length);
    for (std::uint64_t i = 0; i < length / 8; ++i) words(text)[i] = first + 8 * i;
    return text;
  }
  void end_step() const {
    if (between_steps_) between_steps_();
  }
  // For a long loop that allocates nothing.
  [[gnu::always_inline]] void poll() const { mutator.poll(); }

  // ---- Progress

  [[gnu::always_inline]] void advance(std::uint64_t work) const {
    if (meter_ != nullptr) meter_->advance(work);
  }

  // ---- Instances

  [[gnu::always_inline]] Ref get(Ref object, const Field& field) const {
    return load({object.address() + field.offset});
  }
  [[gnu::always_inline]] void put(Ref object, const Field& field, Ref value) const {
    store({object.address() + field.offset}, value, {});
  }
  // For the object that was allocated last.
  [[gnu::always_inline]] void init(Ref object, const Field& field, Ref value) const {
    store({object.address() + field.offset}, value, kFresh);
  }
  static std::uint64_t& word(Ref object, const Field& field) {
    return object.at<std::uint64_t>(field.offset);
  }

  // ---- Arrays

  static std::uint64_t length(Ref array) { return array.at<std::uint64_t>(kArrayLengthOffset); }
  static std::uint8_t* bytes(Ref array) { return &array.at<std::uint8_t>(kArrayDataOffset); }
  static std::uint64_t* words(Ref array) { return &array.at<std::uint64_t>(kArrayDataOffset); }
  [[gnu::always_inline]] Ref at(Ref table, std::uint64_t index) const {
    return load(mutator.element(table, index));
  }
  [[gnu::always_inline]] void set_at(Ref table, std::uint64_t index, Ref value) const {
    store(mutator.element(table, index), value, {});
  }

  Mutator& mutator;
  const Types types;  // a copy, which saves a load at each use

 private:
  [[noreturn, gnu::cold]] static void fail() { throw std::runtime_error("the heap is exhausted"); }
  static Ref require(Ref object) {
    if (!object) fail();
    return object;
  }
  [[gnu::always_inline]] Ref load(Slot slot) const {
    return Ref(Address(mutator.load(slot).bits()));
  }
  [[gnu::always_inline]] void store(Slot slot, Ref value, Facts facts) const {
    mutator.store(slot, Value(value.address().bits()), facts);
  }

  std::function<void()> between_steps_;
  workloads::DelayMeter* meter_ = nullptr;
};

}  // namespace weir::classic
