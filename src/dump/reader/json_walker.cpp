#include "src/dump/reader/json_walker.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <nlohmann/json.hpp>
#include <vector>

#include "src/dump/reader/parsers.h"

namespace weir::dump {
namespace {

// Allocation traces in a snapshot nest as deep as the stacks that they record.
constexpr std::size_t kMaxJsonDepth = 1024;

// An iterator that moves the pointer that it was made from, which tells where the parser stands.
struct SharedCursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char& operator*() const { return **at; }
  SharedCursor& operator++() {
    ++*at;
    return *this;
  }
  bool operator==(const SharedCursor& other) const { return *at == *other.at; }

  const char** at;
};

// The handler that nlohmann's SAX parser calls.
class JsonWalker {
 public:
  using Json = nlohmann::json;
  using Kind = JsonValue::Kind;

  JsonWalker(std::string_view text, std::uint64_t offset,
             const std::function<void(const JsonValue&)>& visit)
      : text_(text), at_(text.data()), start_offset_(offset), visit_(visit) {}

  void run() {
    const char* end = at_ + text_.size();
    Json::sax_parse(SharedCursor{&at_}, SharedCursor{&end}, this);
  }

  bool null() { return scalar({}); }
  bool boolean(bool /*value*/) { return scalar({}); }
  bool binary(Json::binary_t& /*value*/) { return scalar({}); }
  bool number_integer(std::int64_t /*negative*/) { return scalar({}); }
  bool number_unsigned(std::uint64_t value) {
    return scalar({.kind = Kind::kWholeNumber, .number = value});
  }
  bool number_float(double value, const std::string& /*text*/) {
    const bool is_whole = value >= 0 && value < 0x1p53 && std::floor(value) == value;
    return is_whole ? number_unsigned(static_cast<std::uint64_t>(value)) : scalar({});
  }
  bool string(std::string& value) { return scalar({.kind = Kind::kString, .string = value}); }

  bool start_object(std::size_t /*size*/) { return enter(Kind::kObject); }
  bool start_array(std::size_t /*size*/) { return enter(Kind::kArray); }
  bool key(std::string& name) {
    path_.back().key = name;
    return true;
  }
  bool end_object() { return leave(); }
  bool end_array() { return leave(); }

  [[noreturn]] bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                                const Json::exception& /*error*/) {
    const bool is_at_end = at_ == text_.data() + text_.size();
    refuse_at(offset(), is_at_end ? "the JSON ends too early" : "the JSON is malformed");
  }

 private:
  std::uint64_t offset() const {
    return start_offset_ + static_cast<std::uint64_t>(std::max(at_ - text_.data() - 1, 0L));
  }

  void report(JsonValue value) {
    value.path = path_;
    value.offset = offset();
    visit_(value);
  }
  bool next() {
    if (!path_.empty()) ++path_.back().index;
    return true;
  }
  bool scalar(const JsonValue& value) {
    report(value);
    return next();
  }
  bool enter(Kind kind) {
    if (path_.size() == kMaxJsonDepth) refuse_at(offset(), "the JSON is nested too deeply");
    report({.kind = kind});
    path_.push_back({.is_in_array = kind == Kind::kArray});
    return true;
  }
  bool leave() {
    path_.pop_back();
    return next();
  }

  std::string_view text_;
  const char* at_;
  std::uint64_t start_offset_;
  const std::function<void(const JsonValue&)>& visit_;
  std::vector<JsonValue::Step> path_;
};

}  // namespace

bool JsonValue::is_at(std::initializer_list<std::string_view> pattern) const {
  return std::ranges::equal(path, pattern, [](const Step& step, std::string_view wanted) {
    return step.is_in_array ? wanted == "[]"
                            : wanted == "*" || (wanted == step.key && wanted != "[]");
  });
}

void JsonValue::refuse(std::string_view problem) const {
  std::string place;
  for (const Step& step : path) {
    place += step.is_in_array ? detail::concat("[", step.index, "]")
                              : detail::concat(place.empty() ? "" : ".", step.key);
  }
  refuse_at(offset, quoted_name(place), " ", problem);
}

void JsonValue::expect(Kind wanted) const {
  constexpr std::string_view kNames[] = {"an object", "an array", "a string", "a whole number"};
  if (kind != wanted) refuse(detail::concat("must be ", kNames[static_cast<int>(wanted)]));
}

std::string JsonValue::as_string() const {
  expect(Kind::kString);
  return std::string(string);
}

std::uint64_t JsonValue::as_u64() const {
  expect(Kind::kWholeNumber);
  return number;
}

std::uint32_t JsonValue::as_u32() const {
  if (as_u64() > UINT32_MAX) refuse("does not fit in 32 bits");
  return static_cast<std::uint32_t>(number);
}

void walk_json(std::string_view text, std::uint64_t offset,
               const std::function<void(const JsonValue&)>& visit) {
  JsonWalker(text, offset, visit).run();
}

}  // namespace weir::dump
