// A config as JSON, in both directions.
#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "src/config/fields.h"
#include "src/config/formats.h"
#include "src/config/text.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMaxJsonDepth = 64;

// ---- Writing

Json json_of(auto field) { return field; }
Json json_of(Barrier field) { return name_of(field); }
Json json_of(RefEncoding field) { return name_of(field); }
Json json_of(OptionalOffset field) { return field ? Json(*field) : Json(); }
// Many JSON readers round numbers above 2^53, so 64-bit fields are strings.
Json json_of(std::uint64_t field) { return hex(field); }
Json json_of(Address field) { return hex(field.bits()); }

Json& member_at(Json& object, std::string_view path) {
  const std::size_t dot = path.find('.');
  Json& member = object[std::string(path.substr(0, dot))];
  return dot == std::string_view::npos ? member : member_at(member, path.substr(dot + 1));
}

// ---- Reading: from text to a value for each path

// People write 0x1f in a config, though JSON has no such number. Makes each one a string.
std::string quote_hex_numbers(std::string_view text) {
  std::string result;
  bool in_string = false;
  while (!text.empty()) {
    std::size_t length = in_string && text[0] == '\\' ? 2 : 1;
    if (text[0] == '"') in_string = !in_string;
    const std::string_view digits = text.substr(text[0] == '-' ? 1 : 0);
    if (!in_string && (digits.starts_with("0x") || digits.starts_with("0X"))) {
      while (length < text.size() && std::isalnum(static_cast<unsigned char>(text[length]))) {
        ++length;
      }
      result += concat("\"", text.substr(0, length), "\"");
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::min(length, text.size()));
  }
  return result;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (c == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

// Takes the parser's events, and keeps the value of each known path. It builds no tree, so a
// hostile file costs little memory, and it sees a key that is given twice.
class JsonFields final : public nlohmann::json_sax<Json> {
 public:
  explicit JsonFields(std::string_view text) : text_(quote_hex_numbers(text)) {
    const VmSpec spec;
    members_[""].is_group = true;
    members_["format"].is_group = false;
    for_each_field(spec, [&](std::string_view path, auto) { declare(path); });
    // The parser would take a zero byte for the end of the text.
    if (const std::size_t zero = text_.find('\0'); zero != std::string::npos) {
      refuse("line ", line_of(zero), ": not valid JSON: a zero byte");
    }
    Json::sax_parse(text_, this);
  }

  // Throws for the first key that is unknown, repeated or of the wrong shape.
  void check_keys() const {
    if (!problem_.empty()) refuse(problem_);
  }

  const std::optional<Json>& find(std::string_view path) const {
    return members_.find(path)->second.value;
  }

  bool null() override { return take(nullptr); }
  bool boolean(bool value) override { return take(value); }
  bool number_integer(std::int64_t value) override { return take(value); }
  bool number_unsigned(std::uint64_t value) override { return take(value); }
  bool number_float(double value, const std::string& spelling) override {
    // 16.0 is 16. Anything that may have been rounded is kept as text, to be refused.
    const bool is_exact = std::abs(value) < 0x1p53 && value == std::trunc(value);
    return is_exact ? take(static_cast<std::int64_t>(value)) : take(spelling);
  }
  bool string(std::string& value) override { return take(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }

  bool start_object(std::size_t /*size*/) override {
    if (path_ && !members_[*path_].is_group) reject("must be a single value, not an object");
    return descend();
  }
  bool start_array(std::size_t /*size*/) override {
    if (path_) reject("must not be a list");
    return descend();
  }
  bool end_object() override { return ascend(); }
  bool end_array() override { return ascend(); }

  bool key(std::string& name) override {
    path_.reset();
    const std::optional<std::string>& group = groups_.back();
    if (!group) return true;
    const std::string path = group->empty() ? name : concat(*group, ".", name);
    const auto member = members_.find(path);
    if (member == members_.end() || name.empty()) {
      if (problem_.empty()) problem_ = concat("unknown field ", excerpt(path), suggestion(path));
      return true;
    }
    path_ = path;
    if (std::exchange(member->second.is_seen, true)) reject("is given twice");
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    if (position > text_.size()) refuse("truncated: the JSON ends before its last bracket");
    // The parser has just read the first character that does not fit.
    std::string_view read = std::string_view(text_).substr(0, position);
    read.remove_prefix(read.size() - std::min<std::size_t>(read.size(), 24));
    std::string tail(trim(read));
    std::ranges::replace_if(tail, [](unsigned char c) { return std::isspace(c) != 0; }, ' ');
    refuse("line ", line_of(position - 1), ": not valid JSON", last_field(), ", at the end of ",
           excerpt(tail));
  }

 private:
  struct Member {
    bool is_group = false;
    bool is_seen = false;
    std::optional<Json> value;
  };

  void declare(std::string_view path) {
    members_[std::string(path)].is_group = false;
    for (std::size_t i = 0; i < path.size(); ++i) {
      if (path[i] == '.') members_[std::string(path.substr(0, i))].is_group = true;
    }
  }

  bool take(Json value) {
    if (path_ && members_[*path_].is_group) reject("must be an object");
    if (path_) members_[*path_].value = std::move(value);
    return true;
  }

  bool descend() {
    if (groups_.size() == kMaxJsonDepth) refuse("nested deeper than ", kMaxJsonDepth, " levels");
    groups_.push_back(std::exchange(path_, std::nullopt));
    return true;
  }

  bool ascend() {
    groups_.pop_back();
    path_.reset();
    return true;
  }

  // Parsing goes on, since a later `format` may explain the problem.
  void reject(std::string_view reason) {
    if (problem_.empty())
      problem_ = concat(path_->empty() ? "the JSON" : *path_ + ":", " ", reason);
    path_.reset();
  }

  std::string suggestion(std::string_view path) const {
    std::size_t least = 4;
    std::string text;
    for (const auto& [known, member] : members_) {
      const std::size_t distance = edit_distance(path.substr(0, 64), known);
      if (distance >= least || known.empty()) continue;
      least = distance;
      text = concat("; did you mean '", known, "'?");
    }
    return text;
  }

  std::string last_field() const { return path_ && !path_->empty() ? " after " + *path_ : ""; }

  std::ptrdiff_t line_of(std::size_t offset) const {
    return 1 + std::ranges::count(std::string_view(text_).substr(0, offset), '\n');
  }

  std::string text_;
  std::map<std::string, Member, std::less<>> members_;
  // The path of the next value, and of each open bracket; empty where the content is skipped.
  std::optional<std::string> path_ = "";
  std::vector<std::optional<std::string>> groups_;
  std::string problem_;
};

// ---- Reading: from a value to a field

std::string spelling_of(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

template <std::integral T>
void assign(T& field, const Json& value) {
  using Limits = std::numeric_limits<T>;
  const std::string text = spelling_of(value);
  const std::optional<WideInt> number = parse_integer(trim(text));
  if (!number || *number < Limits::min() || *number > Limits::max()) {
    refuse(excerpt(text), " is not a whole number from ", Limits::min(), " to ", Limits::max());
  }
  field = static_cast<T>(*number);
}

void assign(bool& field, const Json& value) {
  if (!value.is_boolean()) refuse(excerpt(spelling_of(value)), " is not true or false, unquoted");
  field = value.get<bool>();
}

// Address arithmetic wraps, so a biased base may be written as a negative number.
void assign(Address& field, const Json& value) {
  const std::string text = spelling_of(value);
  const std::optional<WideInt> number = parse_integer(trim(text));
  if (!number || *number < INT64_MIN) refuse(excerpt(text), " is not a 64-bit address");
  field = Address(static_cast<std::uint64_t>(*number));
}

void assign(OptionalOffset& field, const Json& value) {
  field.reset();
  if (!value.is_null()) assign(field.emplace(), value);
}

void assign(Barrier& field, const Json& value) { field = parse_barrier(spelling_of(value)); }
void assign(RefEncoding& field, const Json& value) {
  field = parse_ref_encoding(spelling_of(value));
}

// True is right for any runtime, so JSON has this key only where it is false.
bool is_true_if_absent(std::string_view path) { return path.ends_with(".uses_floating_point"); }

// Any other default would be a guess about someone else's runtime, so the field must be there.
void read_field(const JsonFields& fields, std::string_view path, auto& field) {
  const std::optional<Json>& value = fields.find(path);
  if (!value && is_true_if_absent(path)) return;
  if (!value) refuse(path, ": missing");
  try {
    assign(field, *value);
  } catch (const Error& error) {
    refuse(path, ": ", error.what());
  }
}

void check_format(const JsonFields& fields) {
  if (!fields.find("format")) fields.check_keys();
  std::uint32_t format = 0;
  read_field(fields, "format", format);
  if (format != kJsonFormat) {
    refuse("format: this version of Weir reads format ", kJsonFormat, ", not ", format);
  }
}

}  // namespace

VmSpec read_json(std::string_view text) {
  const JsonFields fields(text);
  check_format(fields);
  fields.check_keys();
  VmSpec spec;
  for_each_field(spec,
                 [&](std::string_view path, auto& field) { read_field(fields, path, field); });
  return spec;
}

}  // namespace weir::detail

std::string weir::VmConfig::to_json() const {
  detail::Json root;
  root["format"] = detail::kJsonFormat;
  detail::for_each_field(spec_, [&](std::string_view path, auto field) {
    const detail::Json value = detail::json_of(field);
    if (!detail::is_true_if_absent(path) || value == false) detail::member_at(root, path) = value;
  });
  return root.dump(2) + "\n";
}
