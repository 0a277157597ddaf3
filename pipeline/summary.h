// What saved state keeps of its pipeline, so that a changed one can be compared with it. Parts go by name.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "pipeline/definition.h"

namespace keyfold {

// Of a table that a cluster divides.
inline constexpr const char* kDivisionSetting = "the way it is divided";

struct PipelineSummary {
  struct Source {
    std::string name;
    std::string kind;
    SettingValues settings;
    // Where it had been before the migrations that have not yet caught up. It must still hold all up to there.
    std::vector<std::string> owed_positions{};
  };
  struct Table {
    [[nodiscard]] bool stores(const std::string& field) const;

    std::string name;
    SettingValues settings;
    std::vector<std::string> holders;  // The sources that may feed it, in the order of their bits.
    std::vector<std::string> topics;   // Of the views that read it.
    bool is_feed = false;
    bool has_rows = true;  // They can be shaped again. Otherwise its entries fit only these very views.
    bool keeps_original = false;
    bool masks_hidden = false;
    bool has_keep = false;
    std::vector<std::string> listed{};  // By `keep`, or else by `drop`.
    std::vector<std::string> needed{};
    // A row must have one of each path's values, none of them, or null.
    std::vector<Filter> where{};
    std::vector<Filter> where_not{};
    std::vector<Filter> where_null{};
  };
  struct View {
    std::string name;  // Its topic.
    SettingValues settings;
  };

  std::vector<Source> sources;
  std::vector<Table> tables;
  std::vector<View> views;
  std::vector<std::string> former_topics{};  // Of views that were removed.
};

[[nodiscard]] PipelineSummary summarize(const Pipeline& pipeline, const RunOptions& options, const InputPlan& inputs);
void forget_owed_positions(PipelineSummary& summary);
[[nodiscard]] std::string encode_summary(const PipelineSummary& summary);
[[nodiscard]] PipelineSummary decode_summary(std::string_view bytes);

}  // namespace keyfold
