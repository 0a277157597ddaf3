// Declared settings as the flags of a command.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipeline/settings/declaration.h"

namespace CLI {
class App;
}

namespace keyfold {

// Collects what is typed. It must outlive the parsing of each command that it adds flags to.
class Flags {
 public:
  // `aliases` are further names, with commas.
  void add(CLI::App& command, std::string_view heading, const SettingInfo& setting, std::string_view aliases = {});
  void add(CLI::App& command, std::string_view heading, const std::vector<SettingInfo>& settings);

  // For words that are only flags of these settings. Throws UsageError.
  void parse(const std::vector<SettingInfo>& settings, const std::vector<std::string>& words);
  // As if it had been typed; the second only if it was not.
  void set(const std::string& flag, std::string word) { words_[flag] = {std::move(word)}; }
  void set_default(const std::string& flag, const std::string& word) { words_.try_emplace(flag, 1, word); }

  // The section that a pipeline file would have for the flags of these settings.
  [[nodiscard]] SettingValue section(const std::vector<SettingInfo>& settings) const;
  template <class Target>
  void read(const SettingGroup<Target>& group, Target& target) const {
    group.read(section(group.infos()), {}, target);
  }

 private:
  std::map<std::string, std::vector<std::string>> words_;  // By flag.
};

}  // namespace keyfold
