#include "pipeline/feed_pipeline.h"

#include <algorithm>

#include "pipeline/describe.h"
#include "pipeline/pipeline_settings.h"
#include "pipeline/settings/types.h"

namespace keyfold {
namespace {

SettingValue feed_source(std::vector<std::string> inputs, const Flags& flags) {
  SettingValue source = flags.section(source_settings().infos());
  std::ranges::move(flags.section(input_settings().infos()).items, std::back_inserter(source.items));
  source.add("name", SettingValue::of_text("feed"));
  if (is_url(inputs.back())) {
    source.add("url", SettingValue::of_text(inputs.back()));
    inputs.pop_back();
  }
  if (std::ranges::any_of(inputs, is_url)) throw UsageError("a URL never ends, so it must be the last input");
  source.add("files", SettingValue::of_texts(inputs));
  return source;
}

SettingValue feed_table(const Flags& flags) {
  SettingValue table = flags.section(table_settings().infos());
  const SettingValue* key = table.find("key");
  if (!table.has("key_format") && (key == nullptr || types::field_names().read(*key, {}).size() == 1))
    table.add("key_format", SettingValue::of_text("text"));
  return table;
}

}  // namespace

SettingInfo feed_table_flag() {
  return {.name = "table", .help = "With a database format, the one table to take", .placeholder = "NAME"};
}

Pipeline make_feed_pipeline(std::vector<std::string> inputs, const Flags& flags) {
  SettingValue view = flags.section(view_settings().infos());
  if (!view.has("topic")) view.add("topic", SettingValue::of_text("feed"));
  const SettingValue picked = flags.section({feed_table_flag()});
  const std::string table_name = (picked.has("table") ? picked.find("table") : view.find("topic"))->as_text();
  view.add("from", SettingValue::of_text(table_name));

  SettingValue top;
  top.add("source", {.kind = SettingValue::Kind::kList, .items = {feed_source(std::move(inputs), flags)}});
  top.add("table", {}).add(table_name, feed_table(flags));
  top.add("view", {.kind = SettingValue::Kind::kList, .items = {view}});
  Pipeline pipeline = describe_pipeline(top);

  DecodeSpec& decode = pipeline.sources.front().decode;
  if (!picked.has("table")) {
    decode.routing = {.table = 0, .takes_one_origin = true};
  } else if (!decode.format->is_database) {
    throw UsageError("--table picks one table of a database format; to pick rows, use --where");
  }
  const SettingValue table = flags.section(table_settings().infos());
  if (decode.format->name == "upsert" && (table.has("key") || table.has("key_format")))
    throw UsageError("records in the upsert format bring their own key, so --key and --key-format do not apply");
  return pipeline;
}

}  // namespace keyfold
