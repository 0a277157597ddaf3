#include "tools/cli/command_line.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <set>

#include "pipeline/describe.h"
#include "pipeline/feed_pipeline.h"
#include "pipeline/mbta_pipeline.h"
#include "pipeline/pipeline_settings.h"
#include "pipeline/settings/parsing.h"

namespace keyfold {
namespace {

constexpr const char* kExamples = R"(Examples:
  keyfold feed capture.sse --output table
  keyfold feed 'captures/*.sse.gz' --drop id,type --topic vehicles --brokers localhost:9092
  keyfold feed polls/ --snapshots --records data --coalesce all
  keyfold feed https://example.org/stream --header "x-api-key: $KEY" --state-dir state --topic t --brokers HOST:PORT
  keyfold run examples/widgets/pipeline.toml --output table

Exit status: 0 done, 1 run-time failure, 2 bad flags or pipeline file, 3 bad input record,
4 verify found differences.)";

void add_feed_flags(CLI::App& command, Flags& flags) {
  flags.add(command, "Input", source_settings().infos());
  flags.add(command, "Input", feed_table_flag());
  flags.add(command, "Input", input_settings().infos());
  flags.add(command, "Rows", table_settings().infos());
  flags.add(command, "Output", view_settings().infos());
  flags.add(command, "Output", query_settings().infos());
}

void add_run_flags(CLI::App& command, Flags& flags) {
  for (const SettingGroup<RunSettings>& group : run_settings()) {
    for (const SettingInfo& setting : group.infos()) {
      if (setting.name == command.get_name()) continue;  // `keyfold verify` needs no --verify.
      flags.add(command, group.title, setting, command.get_name() == "mbta" ? mbta_aliases(setting.flag()) : "");
    }
  }
}

// A query's types may come from the topics that it reads.
void add_inspection_flags(CLI::App& command, Flags& flags) {
  const std::string& action = command.get_name();
  std::set<std::string_view> names{"brokers", "properties", "property_files"};
  flags.add(command, "Options",
            {.name = "name", .help = "The name that the pipeline runs under", .placeholder = "NAME"});
  if (action == "check" || action == "explain") {
    names.insert("registry");
    flags.add(
        command, "Options",
        {.name = "state_dir",
         .help = action == "check" ? "Also say what --migrate would do to this state" : "The pipeline's state folder",
         .placeholder = "DIR"});
  }
  if (action == "explain") names.insert("memory");
  if (action == "check") {
    names.insert("cluster");
    names.insert("slices");
  }
  if (action == "cleanup") {
    flags.add(
        command, "Options",
        {.name = "cluster", .help = "Also delete the cluster's own topics, with its state", .arity = Arity::kSwitch});
  }
  for (const SettingGroup<RunSettings>& group : run_settings()) {
    for (const SettingInfo& setting : group.infos()) {
      if (names.contains(setting.name)) flags.add(command, "Options", setting);
    }
  }
}

// CLI11 reports a missing argument before an unknown flag, and suggests nothing.
void reject_unknown_words(const CLI::App& program) {
  const std::vector<std::string> unknown = program.remaining(true);
  if (unknown.empty()) return;
  const std::string word = unknown.front().substr(0, unknown.front().find('='));
  std::vector<std::string> names;
  if (program.get_subcommands().empty()) {
    for (const CLI::App* command : program.get_subcommands(nullptr)) names.push_back(command->get_name());
    throw UsageError(fmt::format("unknown command '{}'{}", word, suggest(word, names)));
  }
  if (!word.starts_with('-')) return;
  for (const CLI::Option* option : program.get_subcommands().front()->get_options())
    names.push_back(option->get_name());
  const std::string suggestion = suggest(word, names);
  throw UsageError(fmt::format("unknown flag '{}'{}", word, suggestion.ends_with('?') ? suggestion : "; see --help"));
}

}  // namespace

std::optional<Command> parse_command_line(int argc, const char* const* argv) {
  CLI::App program("Turns change feeds into compacted Kafka topics.", "keyfold");
  program.set_version_flag("--version", "keyfold " KEYFOLD_VERSION);
  program.require_subcommand(1);
  program.footer(kExamples);
  program.get_formatter()->column_width(32);

  Flags flags;
  std::vector<std::string> inputs;
  std::string path;
  CLI::App& feed = *program.add_subcommand("feed", "One stream to one topic, with no pipeline file");
  CLI::App& run =
      *program.add_subcommand("run", "Run a pipeline file: any number of sources, tables, joins and topics");
  CLI::App& check = *program.add_subcommand("check", "Validate a pipeline file and print its stage graph");
  CLI::App& verify = *program.add_subcommand("verify", "List the missing, stale and extra keys of a pipeline's topics");
  CLI::App& explain = *program.add_subcommand("explain", "Show a key's document and the rows that it is made of");
  CLI::App& state = *program.add_subcommand("state", "Show a state folder");
  CLI::App& status = *program.add_subcommand("status", "Show a cluster's slices, their owners and the standbys");
  CLI::App& cleanup =
      *program.add_subcommand("cleanup", "Drop a pipeline's PostgreSQL slots and publications, or a cluster");
  CLI::App& mbta = *program.add_subcommand("mbta", "Stand in for mbta-to-mtrlz");
  state.add_option("DIR", path, "The state folder")->required()->type_name("");
  for (const SettingInfo& setting : mbta_flags()) flags.add(mbta, "Input", setting, mbta_aliases(setting.flag()));
  mbta.footer("Here the defaults are --kafka-addr localhost:9092 -p 1 -r 1 --on-error skip.");
  feed.add_option("INPUT", inputs, "Files, globs, folders, - for standard input, and last a URL")
      ->required()
      ->type_name("");
  add_feed_flags(feed, flags);
  for (CLI::App* command : {&run, &check, &verify, &explain, &status, &cleanup}) {
    command->add_option("PIPELINE", path, "The pipeline file (TOML)")->required()->type_name("");
  }
  std::string topic;
  std::string key;
  explain.add_option("TOPIC", topic, "A view's topic")->required()->type_name("");
  explain.add_option("KEY", key, "The key, as --output jsonl prints it")->required()->type_name("");
  for (CLI::App* command : {&check, &explain, &status, &cleanup}) add_inspection_flags(*command, flags);
  for (CLI::App* command : {&feed, &run, &verify, &mbta}) add_run_flags(*command, flags);

  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& request) {
    program.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    reject_unknown_words(program);
    throw UsageError(fmt::format("{}; see keyfold --help", error.what()));
  }

  Command command{.action = explain ? Command::Action::kExplain : Command::Action::kRun, .topic = topic, .key = key};
  if (state) {
    command.action = Command::Action::kShowState;
    command.options.state_folder = path;
    return command;
  }
  if (check || cleanup) command.action = check ? Command::Action::kCheck : Command::Action::kCleanUp;
  if (status) command.action = Command::Action::kShowStatus;
  apply_log_format(flags);
  if (mbta) {
    command.pipeline = make_mbta_pipeline(flags);
  } else {
    command.pipeline = feed ? make_feed_pipeline(inputs, flags) : read_pipeline_file(path);
  }
  if (verify) flags.set("--verify", "true");
  command.options = make_run_options(flags, command.pipeline);
  if (explain && command.options.state_folder.empty()) throw UsageError("explain needs --state-dir");
  if (feed && feed.count("--topic") == 0 && !command.options.kafka.brokers.empty())
    throw UsageError("--topic is required with --brokers");
  return command;
}

}  // namespace keyfold
