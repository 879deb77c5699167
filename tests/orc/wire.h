// The messages between a test under qemu and cross_compiler.cpp. Both ends are little-endian, and
// lay plain structs out alike.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include "tests/orc/jit.h"
#include "weir/code_info.h"
#include "weir/detail/message.h"

namespace weir::test {

// The test first sends its config, its code memory and the exit trampoline. Each request is then
// answered by any number of events, and by kDone or kFailed.
enum class Message : std::uint8_t {
  kDefine,  // name, address
  kAdd,     // Source
  kFind,    // name
  kRemove,  // Unit
  kQuit,

  kWrite,       // address, bytes
  kUnwindData,  // address
  kRegister,    // start, CodeInfo. The test answers with its heap's refusal, or an empty string.
  kDrop,        // start

  kDone,    // a word
  kFailed,  // the reason
};

// One list of each struct's members serves both directions.
template <bool kSends>
class WireEnd {
 public:
  explicit WireEnd(int descriptor) : descriptor_(descriptor) {}

  void operator()(auto&... values) const { (move(values), ...); }

 private:
  void move_bytes(void* bytes, std::size_t count) const {
    for (auto* at = static_cast<char*>(bytes); count != 0;) {
      const ssize_t moved = kSends ? write(descriptor_, at, count) : read(descriptor_, at, count);
      if (moved <= 0) detail::fatal("the other end of the cross compiler's pipe has gone");
      at += moved;
      count -= static_cast<std::size_t>(moved);
    }
  }

  template <class T>
    requires std::is_trivially_copyable_v<T>
  void move(T& value) const {
    move_bytes(&value, sizeof value);
  }
  template <class List>
    requires requires(List list) { list.resize(0); }
  void move(List& list) const {
    std::size_t size = list.size();
    move(size);
    list.resize(size);
    if constexpr (std::is_trivially_copyable_v<typename List::value_type>) {
      move_bytes(list.data(), size * sizeof list[0]);
    } else {
      for (auto& element : list) move(element);
    }
  }
  void move(std::pair<std::string, TypeInfo>& type) const { (*this)(type.first, type.second); }
  void move(Source& source) const {
    std::vector<std::pair<std::string, TypeInfo>> types(source.types.begin(), source.types.end());
    (*this)(source.text, source.level, types, source.lower_options);
    source.types = {types.begin(), types.end()};
  }
  void move(CodeRange& range) const {
    FrameLayout& frame = range.frame ? *range.frame : range.frame.emplace();
    (*this)(range.name, range.begin, range.body, range.end, range.is_mapped, frame.cfa_register,
            frame.cfa_offset, frame.return_pc_offset, frame.spills, frame.incoming_bytes,
            frame.locals_register);
  }
  void move(StackMap& map) const {
    (*this)(map.return_offset, map.refs, map.values, map.derived, map.data, map.site_word,
            map.thread_copies);
  }
  void move(CodeInfo& info) const {
    (*this)(info.isa, info.fingerprint, info.size_bytes, info.ranges, info.stack_maps);
  }

  int descriptor_;
};

// Over a socket.
struct Wire {
  void send(auto... values) const { WireEnd<true>{descriptor}(values...); }
  template <class T>
  T receive() const {
    T value{};
    WireEnd<false>{descriptor}(value);
    return value;
  }

  int descriptor = -1;
};

}  // namespace weir::test
