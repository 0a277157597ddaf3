#include "pipeline/settings/flags.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

namespace keyfold {

void Flags::add(CLI::App& command, std::string_view heading, const SettingInfo& setting, std::string_view aliases) {
  const std::string flag = setting.flag();
  const std::string names = aliases.empty() ? flag : fmt::format("{},{}", aliases, flag);
  const std::string help = setting.shown_default().empty()
                               ? setting.help
                               : fmt::format("{} (default: {})", setting.help, setting.shown_default());
  if (setting.arity == Arity::kSwitch) {
    const auto turn = [this, flag](bool is_on) { words_[flag] = {is_on ? "true" : "false"}; };
    command.add_option_function<bool>(names, turn, help)
        ->expected(0)
        ->take_last()
        ->type_name("")
        ->group(std::string(heading));
    return;
  }
  const auto keep = [this, flag](const std::vector<std::string>& words) {
    words_[flag] = words;
    return true;
  };
  CLI::Option* option =
      command.add_option(names, keep, help)->type_name(std::string(setting.placeholder))->group(std::string(heading));
  if (setting.arity == Arity::kRepeated) {
    option->take_all();
  } else {
    // An unset shell variable must not quietly turn a flag off.
    option->take_last()->check([](const std::string& word) { return word.empty() ? "the value is empty" : ""; });
  }
}

void Flags::add(CLI::App& command, std::string_view heading, const std::vector<SettingInfo>& settings) {
  for (const SettingInfo& setting : settings) {
    if (setting.has_flag()) add(command, heading, setting);
  }
}

void Flags::parse(const std::vector<SettingInfo>& settings, const std::vector<std::string>& words) {
  CLI::App command;
  command.set_help_flag();
  add(command, "Options", settings);
  try {
    command.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
}

SettingValue Flags::section(const std::vector<SettingInfo>& settings) const {
  SettingValue given;
  for (const SettingInfo& setting : settings) {
    if (const auto found = words_.find(setting.flag()); found != words_.end())
      given.add(setting.name, SettingValue::of_flag(found->first, found->second));
  }
  return given;
}

}  // namespace keyfold
