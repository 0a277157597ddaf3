#include "io/state/progress_store.h"

#include <fmt/core.h>

#include <charconv>
#include <random>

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

template <class Number>
Number number_in(JsonValue value) {
  Number number = 0;
  if (value.is_number()) std::from_chars(value.raw().data(), value.raw().data() + value.raw().size(), number);
  return number;
}

std::string encode_slice(const SliceProgress& slice) {
  return fmt::format(
      R"(,"slice":{{"epoch":{},"tenure":{},"steps_offset":{},"caught_up":{},"lag_records":{},"lag_bytes":{}{}}})",
      json_quoted(slice.epoch), json_quoted(slice.tenure), slice.steps_offset, slice.is_caught_up, slice.lag_records,
      slice.lag_bytes, slice.refusal.empty() ? "" : R"(,"refusal":)" + json_quoted(slice.refusal));
}

SliceProgress decode_slice(JsonValue slice) {
  return {text_or_empty(slice["epoch"]),
          text_or_empty(slice["tenure"]),
          text_or_empty(slice["refusal"]),
          number_in<std::int64_t>(slice["steps_offset"]),
          text_or_empty(slice["caught_up"]) == "true",
          number_in<std::uint64_t>(slice["lag_records"]),
          number_in<std::uint64_t>(slice["lag_bytes"])};
}

}  // namespace

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

std::string encode_progress(const ProgressRecord& record) {
  return fmt::format(R"({{"lineage":{},"checkpoint":{}{}{}}})", json_quoted(record.lineage), record.checkpoint,
                     record.is_ahead ? R"(,"ahead":true)" : "", record.slice ? encode_slice(*record.slice) : "");
}

ProgressRecord decode_progress(std::string_view text) {
  JsonParser parser;
  const JsonValue value = parser.parse(text);
  if (!value["lineage"].is_string() || !value["checkpoint"].is_number()) {
    throw RefusedState(fmt::format("the progress record is damaged: {}", excerpt(text)));
  }
  ProgressRecord record{text_or_empty(value["lineage"]), number_in<std::uint64_t>(value["checkpoint"]),
                        static_cast<bool>(value["ahead"])};
  if (value["slice"].is_object()) record.slice = decode_slice(value["slice"]);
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
