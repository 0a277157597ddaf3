// Validation, minifying, dropping fields and splicing a row into itself, against the plain model.
// Each line of the input is a text; one parser reads them all, several times, so that it learns layouts.
#include <fmt/core.h>

#include "tests/fuzz/plain_json.h"
#include "tests/fuzz/require.h"
#include "tests/support/simulation.h"

namespace keyfold {
namespace {

void check_parser(JsonParser& parser, std::string_view text, const PlainJson& model) {
  const std::vector<char> exact(text.begin(), text.end());  // No padding, so ASan sees any overread.
  const JsonValue value = parser.parse({exact.data(), exact.size()});
  require_equal(value ? "valid" : "invalid", model.is_valid ? "valid" : "invalid");
  if (!value) {
    require(parser.explain().offset <= text.size(), "the error is inside the text");
    return;
  }
  ByteBuffer minified;
  value.append_minified(minified);
  require_equal(minified.view(), model.minified);
}

bool spells(const std::string& name, char letter) {
  return name == fmt::format("\"{}\"", letter) || name == fmt::format(R"("\u00{:02x}")", static_cast<int>(letter));
}

// The row gets an id, loses its field "a", and has itself nested as "b".
void check_splice(std::string_view object, const PlainJson& model) {
  std::string row = "{";
  std::string outer = "{";
  for (const auto& [name, value] : model.members) {
    if (!spells(name, 'a')) row += fmt::format("{}:{},", name, value);
    if (!spells(name, 'a') && !spells(name, 'b')) outer += fmt::format("{}:{},", name, value);
  }
  Pipeline pipeline = pipeline_of("json", {"t"}, {{.topic = "t", .joins = {join_of("b", 0, "id", "id")}}});
  pipeline.tables.front().drop = {"a"};
  Simulation simulation(pipeline, {});
  simulation.engine.submit(simulation.engine.decode(
      fmt::format(R"({}{}"id":1}})", object.substr(0, object.rfind('}')), model.members.empty() ? "" : ",")));
  simulation.engine.submit(InputEvent::Kind::kEndOfSource);
  simulation.engine.run_until_idle();
  require_equal(simulation.histories.at("t 1").at(0), fmt::format(R"({}"id":1,"b":{}"id":1}}}})", outer, row));
}

void fuzz(std::string_view input) {
  JsonParser parser;
  check_parser(parser, input, PlainJson(input));
  for (int lines = 0; lines < 8 && !input.empty(); ++lines) {
    const std::string_view line = input.substr(0, input.find('\n'));
    input.remove_prefix(std::min(input.size(), line.size() + 1));
    const PlainJson model(line);
    for (int turn = 0; turn < 4; ++turn) check_parser(parser, line, model);
    if (lines == 0 && model.is_valid && model.minified.starts_with('{')) check_splice(line, model);
  }
}

}  // namespace
}  // namespace keyfold

KEYFOLD_FUZZ(keyfold::fuzz)
