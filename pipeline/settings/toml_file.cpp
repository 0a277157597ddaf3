#include "pipeline/settings/toml_file.h"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cstdlib>

#include "io/log.h"
#include "pipeline/settings/parsing.h"

namespace keyfold {
namespace {

// "$${" is a literal "${".
std::string expand_environment(std::string_view text) {
  std::string expanded;
  for (std::size_t open = text.find("${"); open != std::string_view::npos; open = text.find("${")) {
    if (open > 0 && text[open - 1] == '$') {
      expanded.append(text.substr(0, open)).push_back('{');
      text.remove_prefix(open + 2);
      continue;
    }
    const std::size_t close = text.find('}', open);
    if (close == std::string_view::npos) throw UsageError("a '${' is not closed; write '$${' for the text itself");
    const std::string name(text.substr(open + 2, close - open - 2));
    const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): nothing sets any
    if (value == nullptr) throw UsageError(fmt::format("the environment variable {} is not set", name));
    if (is_secret_name(name)) add_secret(value);
    expanded.append(text.substr(0, open)).append(value);
    text.remove_prefix(close + 1);
  }
  return expanded.append(text);
}

SettingValue value_of(const toml::node& node, const std::string& path) {
  using Kind = SettingValue::Kind;
  SettingValue value{.kind = Kind::kOther, .file = path, .line = std::max(node.source().begin.line, 1U)};
  if (const auto* text = node.as_string()) {
    value.kind = Kind::kText;
    value.text = value.at({}, [text] { return expand_environment(text->get()); });
  } else if (const auto* integer = node.as_integer()) {
    value.kind = Kind::kWholeNumber;
    value.text = std::to_string(integer->get());
  } else if (const auto* real = node.as_floating_point()) {
    value.kind = Kind::kFraction;
    value.text = fmt::format("{:#}", real->get());
  } else if (const auto* boolean = node.as_boolean()) {
    value.kind = Kind::kBoolean;
    value.text = boolean->get() ? "true" : "false";
  } else if (const auto* list = node.as_array()) {
    value.kind = Kind::kList;
    for (const toml::node& element : *list) value.items.push_back(value_of(element, path));
  } else if (const auto* table = node.as_table()) {
    value.kind = Kind::kSection;
    for (const auto& [key, setting] : *table) value.add(std::string(key.str()), value_of(setting, path));
  }
  return value;
}

}  // namespace

SettingValue read_toml_file(const std::string& path) {
  try {
    return value_of(toml::parse(read_settings_file(path)), path);
  } catch (const toml::parse_error& error) {
    throw PlacedError(fmt::format("{}:{}: {}", path, std::max(error.source().begin.line, 1U), error.description()));
  }
}

}  // namespace keyfold
