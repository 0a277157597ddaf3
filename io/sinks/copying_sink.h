// Passes records on to another sink, and keeps a copy of each in memory, by partition.
#pragma once

#include <mutex>
#include <vector>

#include "engine/core/byte_buffer.h"
#include "engine/plan.h"
#include "engine/sink.h"

namespace keyfold {

class CopyingSink final : public Sink {
 public:
  CopyingSink(const Plan& plan, Sink& inner);

  [[nodiscard]] std::unique_ptr<RecordWriter> make_writer() override;
  void check() override { inner_.check(); }
  void finish() override { inner_.finish(); }
  void cancel() override { inner_.cancel(); }

  // After the run: writes the copies, one partition after another.
  void replay(Sink& sink) const;

 private:
  class Writer;

  Sink& inner_;
  std::mutex mutex_;
  std::vector<std::vector<ByteBuffer>> copies_;  // By view and partition.
};

}  // namespace keyfold
