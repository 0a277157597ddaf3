// The one row of a SELECT without FROM. An aggregate over everything is joined to it, and so has a row even with no
// input.
//
// Shard 0 sends it in a run's first step, which after a restart is the one that replays the stored rows.
#pragma once

#include "engine/stages/row_sender.h"
#include "engine/stages/stage.h"
#include "engine/state/serializer.h"

namespace keyfold {

class UnitStage final : public Stage {
 public:
  UnitStage(const ShardContext& context, std::uint32_t index);

  void accept(const Round& round);
  [[nodiscard]] Turn run() override;
  [[nodiscard]] Step closed_step() const override { return outbox_.closed_step(); }
  [[nodiscard]] bool has_pending_work() const override { return closed_upstream_ != closed_step(); }
  [[nodiscard]] std::string describe_wait() const override { return kWaitsToRun; }
  void rewind() override {
    outbox_.rewind();
    closed_upstream_ = kNoStep;
  }
  void transfer(Serializer& serializer) override {
    if (!serializer.pass(program_ != nullptr)) program_.reset();
  }

 private:
  Outbox outbox_;
  RowSender sender_;
  std::unique_ptr<RowProgram> program_;  // Null once the row is sent, and on the other shards.
  Step first_step_ = 1;
  Step closed_upstream_ = kNoStep;
};

}  // namespace keyfold
