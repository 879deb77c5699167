#include "src/config/json_walker.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <nlohmann/json.hpp>
#include <utility>

namespace weir::detail {
namespace {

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
  using Json = nlohmann::ordered_json;
  using Kind = JsonValue::Kind;

  JsonWalker(std::string_view text, std::size_t max_depth,
             const std::function<void(const JsonValue&)>& visit)
      : text_(text), at_(text.data()), max_depth_(max_depth), visit_(visit) {}

  std::optional<JsonFault> run() {
    const char* end = at_ + text_.size();
    Json::sax_parse(SharedCursor{&at_}, SharedCursor{&end}, this);
    return std::move(fault_);
  }

  bool null() { return scalar({.kind = Kind::kNull, .string = "null"}); }
  bool boolean(bool value) {
    return scalar({.kind = Kind::kBoolean, .string = value ? "true" : "false"});
  }
  bool binary(Json::binary_t& /*value*/) { return null(); }  // JSON text has none
  bool number_integer(std::int64_t negative) {
    return scalar({.kind = Kind::kNegativeNumber, .number = -static_cast<std::uint64_t>(negative)});
  }
  bool number_unsigned(std::uint64_t value) {
    return scalar({.kind = Kind::kWholeNumber, .number = value});
  }
  bool number_float(double value, const std::string& spelling) {
    const bool is_exact = std::abs(value) < 0x1p53 && value == std::trunc(value);
    if (!is_exact) return scalar({.kind = Kind::kRealNumber, .string = spelling});
    return value < 0 ? number_integer(static_cast<std::int64_t>(value))
                     : number_unsigned(static_cast<std::uint64_t>(value));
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

  // `position` counts the bytes read, and the end of the text as one more.
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) {
    if (position > text_.size()) return stop(JsonFault::Kind::kTruncated, offset());
    return stop(JsonFault::Kind::kMalformed, position - 1);
  }

 private:
  std::uint64_t offset() const {
    return static_cast<std::uint64_t>(std::max(at_ - text_.data() - 1, 0L));
  }

  bool stop(JsonFault::Kind kind, std::uint64_t offset) {
    fault_ = {kind, offset, path_};
    return false;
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
    if (path_.size() == max_depth_) return stop(JsonFault::Kind::kTooDeep, offset());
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
  std::size_t max_depth_;
  const std::function<void(const JsonValue&)>& visit_;
  std::vector<JsonStep> path_;
  std::optional<JsonFault> fault_;
};

}  // namespace

bool JsonValue::is_at(std::initializer_list<std::string_view> pattern) const {
  return std::ranges::equal(path, pattern, [](const JsonStep& step, std::string_view wanted) {
    return step.is_in_array ? wanted == "[]"
                            : wanted == "*" || (wanted == step.key && wanted != "[]");
  });
}

std::optional<JsonFault> walk_json(std::string_view text, std::size_t max_depth,
                                   const std::function<void(const JsonValue&)>& visit) {
  return JsonWalker(text, max_depth, visit).run();
}

}  // namespace weir::detail
