#include "io/state/progress_store.h"

#include <fmt/core.h>

#include <charconv>

#include "io/errors.h"
#include "io/json/json_parser.h"
#include "io/json/json_text.h"

namespace keyfold {
namespace {

constexpr const char* kProgressName = "progress";

class ProgressFile final : public ProgressStore {
 public:
  ProgressFile(Storage& storage, Sink& sink) : storage_(storage), sink_(sink) {}

  TopicEnds flush() override {
    sink_.finish();
    return {};
  }

  void commit(const ProgressRecord& record) override {
    const std::unique_ptr<Storage::Writer> file = storage_.write(kNextName, 0);
    file->append(encode_progress(record));
    file->sync();
    storage_.rename(kNextName, kProgressName);
    storage_.sync_names();
  }

 private:
  static constexpr const char* kNextName = "progress.tmp";

  Storage& storage_;
  Sink& sink_;
};

}  // namespace

std::string encode_progress(const ProgressRecord& record) {
  return fmt::format(R"({{"lineage":{},"checkpoint":{}{}}})", json_quoted(record.lineage), record.checkpoint,
                     record.is_ahead ? R"(,"ahead":true)" : "");
}

ProgressRecord decode_progress(std::string_view text) {
  JsonParser parser;
  const JsonValue value = parser.parse(text);
  if (!value["lineage"].is_string() || !value["checkpoint"].is_number()) {
    throw RefusedState(fmt::format("the progress record is damaged: {}", excerpt(text)));
  }
  std::string scratch;
  ProgressRecord record{std::string(value["lineage"].text(scratch))};
  const std::string_view digits = value["checkpoint"].raw();
  std::from_chars(digits.data(), digits.data() + digits.size(), record.checkpoint);
  record.is_ahead = static_cast<bool>(value["ahead"]);
  return record;
}

std::optional<ProgressRecord> read_progress_file(const Storage& storage) {
  if (!storage.exists(kProgressName)) return std::nullopt;
  return decode_progress(storage.read(kProgressName)->bytes().substr(0, 4096));
}

std::unique_ptr<ProgressStore> make_progress_file(Storage& storage, Sink& sink) {
  return std::make_unique<ProgressFile>(storage, sink);
}

}  // namespace keyfold
