#include "pipeline/settings/setting_value.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/settings/parsing.h"

namespace keyfold {
namespace {

using Kind = SettingValue::Kind;

const SettingValue& empty_section() {
  static const SettingValue empty;
  return empty;
}

std::string not_a_section(std::string_view setting, std::string_view example) {
  return fmt::format("'{}' must be a table, as in {}", setting, example);
}

const std::string& scalar_text(const SettingValue& value, std::string_view name) {
  if (value.kind == Kind::kList || value.kind == Kind::kSection || value.kind == Kind::kOther)
    throw UsageError(fmt::format("'{}' must be a string, a number or a boolean", name));
  return value.text;
}

void flatten(const SettingValue& section, const std::string& prefix, SettingValue::Pairs& pairs) {
  for (const SettingValue& item : section.items) {
    const std::string name = prefix + item.name;
    if (item.kind == Kind::kSection) {
      flatten(item, name + '.', pairs);
    } else if (item.kind == Kind::kList) {
      pairs.push_back({name, {}});
      for (const SettingValue& element : item.items) pairs.back().second.push_back(scalar_text(element, name));
    } else {
      pairs.push_back({name, {scalar_text(item, name)}});
    }
  }
}

}  // namespace

SettingValue SettingValue::of_texts(const Texts& texts) {
  SettingValue list{Kind::kList};
  for (const std::string& each : texts) list.items.push_back(of_text(each));
  return list;
}

SettingValue SettingValue::of_flag(std::string flag, const Texts& words) {
  SettingValue list = of_texts(words);
  list.flag = std::move(flag);
  return list;
}

std::string SettingValue::label() const { return is_from_flag() ? flag : fmt::format("'{}'", name); }

const std::string& SettingValue::as_text() const {
  if (is_from_flag()) return items.back().text;
  if (kind != Kind::kText) throw UsageError(fmt::format("{} must be a string", label()));
  return text;
}

SettingValue::Texts SettingValue::as_texts() const {
  if (kind != Kind::kList) return {as_text()};
  Texts texts;
  for (const SettingValue& item : items) {
    if (item.kind != Kind::kText) throw UsageError(fmt::format("{} must be a string or a list of strings", label()));
    texts.push_back(item.text);
  }
  return texts;
}

bool SettingValue::as_boolean() const {
  if (is_from_flag()) return as_text() == "true";
  if (kind != Kind::kBoolean) throw UsageError(fmt::format("{} must be true or false, without quotes", label()));
  return text == "true";
}

SettingValue::Pairs SettingValue::as_pairs() const {
  if (kind != Kind::kSection) throw UsageError(not_a_section(name, name + " = { name = value }"));
  Pairs pairs;
  flatten(*this, "", pairs);
  return pairs;
}

SettingValue& SettingValue::add(std::string setting, SettingValue value) {
  value.name = std::move(setting);
  return items.emplace_back(std::move(value));
}

const SettingValue* SettingValue::find(std::string_view setting) const {
  const auto found = std::ranges::find(items, setting, &SettingValue::name);
  return found == items.end() ? nullptr : &*found;
}

SettingValue::Texts SettingValue::setting_names() const {
  Texts names;
  for (const SettingValue& item : items) names.push_back(item.name);
  std::ranges::stable_sort(names, {}, [this](const std::string& each) { return find(each)->line; });
  return names;
}

void SettingValue::allow_only(const Texts& settings, std::string_view title) const {
  for (const std::string& setting : setting_names()) {
    if (std::ranges::find(settings, setting) == settings.end())
      fail(setting, fmt::format("unknown setting '{}' in {}{}", setting, title, suggest(setting, settings)));
  }
}

const SettingValue& SettingValue::section(std::string_view setting, std::string_view title) const {
  const SettingValue* found = find(setting);
  if (found == nullptr) return empty_section();
  if (found->kind != Kind::kSection) fail(setting, not_a_section(setting, title));
  return *found;
}

const std::vector<SettingValue>& SettingValue::sections(std::string_view setting, std::string_view title) const {
  const SettingValue* found = find(setting);
  if (found == nullptr) return empty_section().items;
  const auto is_section = [](const SettingValue& item) { return item.kind == Kind::kSection; };
  if (found->kind != Kind::kList || !std::ranges::all_of(found->items, is_section))
    fail(setting, fmt::format("write each '{}' as {}, with two brackets", setting, title));
  return found->items;
}

void SettingValue::fail(std::string_view setting, std::string_view message) const {
  const SettingValue& place = has(setting) ? *find(setting) : *this;
  throw PlacedError(place.file.empty() ? std::string(message)
                                       : fmt::format("{}:{}: {}", place.file, place.line, message));
}

}  // namespace keyfold
