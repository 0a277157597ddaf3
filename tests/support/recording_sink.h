// A sink that keeps each key's records.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/plan.h"
#include "engine/sink.h"

namespace keyfold {

// Each "topic key"'s values in order; a tombstone is empty.
using Histories = std::map<std::string, std::vector<std::string>>;

class RecordingSink final : public Sink {
 public:
  // Without `histories`, records are dropped.
  RecordingSink(const Plan& plan, Histories* histories) : plan_(plan), histories_(histories) {}

  [[nodiscard]] std::unique_ptr<RecordWriter> make_writer() override { return std::make_unique<Writer>(*this); }

 private:
  struct Writer final : RecordWriter {
    explicit Writer(const RecordingSink& owner) : sink(owner) {}
    void write(const Record& record) override {
      if (sink.histories_ == nullptr) return;
      std::string name = sink.plan_.views[record.view].topic;
      (*sink.histories_)[name.append(" ").append(record.key.bytes)].emplace_back(record.value);
    }
    void flush() override {}

    const RecordingSink& sink;
  };

  const Plan& plan_;
  Histories* histories_;
};

}  // namespace keyfold
