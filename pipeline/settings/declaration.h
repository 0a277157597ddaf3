// A setting is declared once. Its key in a pipeline file, its name in the C++ API, its flag, its line of --help and its
// entry in the reference all follow from that:
//
//   declare(&TableSettings::where_null, field_paths(), {.name = "where_null", .help = "Only rows where ..."})
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/settings/encoding.h"
#include "pipeline/settings/setting_value.h"

namespace keyfold {

// What a setting's value may refer to.
struct SettingScope {
  std::string folder{};  // That paths are relative to.
  std::vector<std::string> table_names{};
};

// How a flag is given.
enum class Arity : std::uint8_t { kSwitch, kOnce, kRepeated };

template <class Value>
struct SettingType {
  std::string_view placeholder;  // For the value, in --help: PATHS.
  Arity arity;
  std::function<Value(const SettingValue&, const SettingScope&)> read;  // Throws UsageError.
};

inline constexpr std::string_view kNoFlag = "none";

struct SettingInfo {
  std::string name;
  std::string help;                  // One line.
  std::string_view default_value{};  // As it would be typed after the flag.
  std::string_view default_note{};   // For a default that depends on something else.
  std::string_view details{};        // More for the reference, in Markdown.
  bool is_required = false;
  std::string_view flag_name{};  // kNoFlag, or another flag than --name with dashes.
  bool may_change = false;       // Otherwise state saved under another value is refused; see definition_of().

  // These come from the type.
  std::string_view placeholder{};
  Arity arity = Arity::kOnce;

  [[nodiscard]] bool has_flag() const { return flag_name != kNoFlag; }
  [[nodiscard]] std::string flag() const;
  // Either kind; empty if there is none to speak of.
  [[nodiscard]] std::string_view shown_default() const { return default_note.empty() ? default_value : default_note; }
  // What the section has for it, or else the default if that is a value. Throws UsageError if it is required.
  void read(const SettingValue& section, std::string_view title,
            const std::function<void(const SettingValue&)>& on_value) const;
};

template <class Target>
struct Declaration {
  SettingInfo info;
  std::function<void(Target&, const SettingValue&, const SettingScope&)> assign;
  std::function<void(ByteBuffer&, const Target&)> encode;
};

// `field` is a pointer to the member that gets the value, or a function from the Target, const or not, to that member.
template <class Target, class Field, class Value>
[[nodiscard]] Declaration<Target> declare_in(Field field, SettingType<Value> type, SettingInfo info) {
  if (info.placeholder.empty()) info.placeholder = type.placeholder;
  info.arity = type.arity;
  return {std::move(info),
          [field, read = std::move(type.read)](Target& target, const SettingValue& value, const SettingScope& scope) {
            std::invoke(field, target) = read(value, scope);
          },
          [field](ByteBuffer& out, const Target& target) { put_setting(out, std::invoke(field, target)); }};
}

template <class Target, class Member, class Value>
[[nodiscard]] Declaration<Target> declare(Member Target::* member, SettingType<Value> type, SettingInfo info) {
  return declare_in<Target>(member, std::move(type), std::move(info));
}

// The settings of one kind of section, or under one heading of --help.
template <class Target>
struct SettingGroup {
  std::string_view title;
  std::vector<Declaration<Target>> declarations;

  [[nodiscard]] std::vector<SettingInfo> infos() const {
    std::vector<SettingInfo> all;
    all.reserve(declarations.size());
    for (const Declaration<Target>& each : declarations) all.push_back(each.info);
    return all;
  }
  // After `others`.
  [[nodiscard]] std::vector<std::string> names(std::vector<std::string> others = {}) const {
    for (const Declaration<Target>& each : declarations) others.push_back(each.info.name);
    return others;
  }

  // Throws UsageError, with the place of the mistake.
  void read(const SettingValue& section, const SettingScope& scope, Target& target) const {
    for (const Declaration<Target>& each : declarations)
      each.info.read(section, title, [&](const SettingValue& value) { each.assign(target, value, scope); });
  }
};

}  // namespace keyfold
