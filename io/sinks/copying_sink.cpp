#include "io/sinks/copying_sink.h"

#include "engine/core/wire.h"

namespace keyfold {

class CopyingSink::Writer final : public RecordWriter {
 public:
  explicit Writer(CopyingSink& sink) : sink_(sink), inner_(sink.inner_.make_writer()) {}

  void write(const Record& record) override {
    inner_->write(record);
    const std::lock_guard lock(sink_.mutex_);
    ByteBuffer& out = sink_.copies_[record.view][record.partition];
    put_bytes(out, record.key.bytes);
    put_flag(out, record.key.is_json);
    put_bytes(out, record.value);
  }

  void flush() override {
    inner_->flush();
    const WriterTimes spent = inner_->take_times();
    times_ = {times_.send_ns + spent.send_ns, times_.blocked_ns + spent.blocked_ns, times_.batches + spent.batches};
  }

 private:
  CopyingSink& sink_;
  std::unique_ptr<RecordWriter> inner_;
};

CopyingSink::CopyingSink(const Plan& plan, Sink& inner) : inner_(inner) {
  for (const ViewPlan& view : plan.views) copies_.emplace_back(view.partition_count);
}

std::unique_ptr<RecordWriter> CopyingSink::make_writer() { return std::make_unique<Writer>(*this); }

void CopyingSink::replay(Sink& sink) const {
  const std::unique_ptr<RecordWriter> writer = sink.make_writer();
  for (std::uint32_t view = 0; view < copies_.size(); ++view) {
    for (std::uint32_t partition = 0; partition < copies_[view].size(); ++partition) {
      for (WireReader in(copies_[view][partition].view()); !in.empty();)
        writer->write({view, partition, {in.bytes(), in.flag()}, in.bytes()});
    }
  }
  writer->flush();
}

}  // namespace keyfold
