// Groups one source's records into steps, and lets through only those that are whole and valid.
//
// Owned by the sequencer. It sees records one at a time and in order, so where chunks were cut
// cannot change the result. With tags for transactions and `?` for an unreadable record:
//
//   in    7 7 | 7 8 ? 8 | 9 ? 10        (| is a chunk's end)
//   out   step 1 = 7 7 7, step 2 = 9; 8 is skipped whole; 10 stays open
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/checkpoint.h"
#include "engine/observer.h"
#include "engine/plan.h"
#include "engine/stats.h"
#include "engine/steps/held_segments.h"
#include "engine/steps/round.h"
#include "engine/steps/step_clock.h"

namespace keyfold {

class ReplayFilter;

class StepAssembler {
 public:
  StepAssembler(const Plan& plan, StepClock& clock, Observer& observer, SourceStats& stats, SourceMemory memory,
                ReplayFilter& replays, ShardStore& store);

  // These three append the steps that they complete to `out`.
  void accept(std::shared_ptr<DecodedChunk> chunk, std::vector<Segment>& out);
  void end_input(std::vector<Segment>& out);
  // A step that was stowed comes out one chunk at a time, by calls of this for as long as is_draining().
  void drain(std::vector<Segment>& out);
  [[nodiscard]] bool is_draining() const { return closing_.has_value(); }
  // Bad input ends the run.
  [[nodiscard]] bool is_halted() const { return is_halted_; }

  [[nodiscard]] const SourceMemory& memory() const { return memory_; }
  // Notes the step that is open now, if any; the second says whether it still is.
  void note_open_step() { is_noted_step_open_ = open_ != Open::kNothing; }
  [[nodiscard]] bool is_noted_step_open() const { return is_noted_step_open_; }

 private:
  enum class Open : std::uint8_t { kNothing, kTagged, kBegun };
  struct HeldFault {
    std::shared_ptr<DecodedChunk> chunk;
    const DecodedChunk::Fault* fault;
  };

  // What becomes of the open step.
  struct Closing {
    Step step;
    std::uint32_t end_record;
    bool reports_skipped;
  };

  void remember_tables();
  void take_records();
  [[nodiscard]] std::uint32_t skip_applied_records();
  [[nodiscard]] std::uint32_t take_lone_records(std::uint32_t record);
  // False if it must come again, after a drain.
  [[nodiscard]] bool take_record(std::uint32_t record);
  void take_fault(std::uint32_t record);
  void check_origins(std::uint32_t record);
  void link_key_changes(std::uint32_t record);
  [[nodiscard]] Handoff* handoff_before(const DecodedChunk::KeyChange& change);
  void report_notices(std::uint32_t record);

  void open(Open kind, std::uint32_t record);
  // Ends the open step before `end_record`.
  void close(std::uint32_t end_record);
  [[nodiscard]] std::uint32_t end_before(const HeldFault& held);
  void close_uncommitted(std::uint32_t end_record);
  void begin_closing(const Closing& closing);
  void finish_closing(const Closing& closing);
  void release_held(const Closing& closing);
  void assign(DecodedChunk& chunk, std::uint32_t first_record, std::uint32_t end_record, const Closing& closing);
  void drop_replays(DecodedChunk& chunk, std::uint32_t first_record, std::uint32_t end_record);
  void report(std::vector<HeldFault>& faults);
  void reject(Place place, std::string_view cause, std::string_view text, bool ends_run);
  void report_skipped(const DecodedChunk& chunk, std::uint32_t first_record, std::uint32_t end_record);

  const Plan& plan_;
  StepClock& clock_;
  Observer& observer_;
  SourceStats& stats_;
  ReplayFilter& replays_;
  std::uint64_t records_to_skip_ = 0;
  std::uint64_t begun_count_ = 0;
  SourceMemory memory_;
  bool is_noted_step_open_ = false;
  bool is_halted_ = false;

  // The open step is `held_`, then the current chunk from `first_open_` on.
  Open open_ = Open::kNothing;
  std::uint64_t tag_ = 0;
  HeldSegments held_;
  std::uint32_t first_open_ = 0;
  bool is_spoiled_ = false;
  std::vector<HeldFault> pending_faults_;  // Unreadable records that spoil the open step only if it goes on.

  std::optional<Closing> closing_;
  std::shared_ptr<DecodedChunk> last_drained_;

  // Valid during accept(), and any drain that follows.
  std::shared_ptr<DecodedChunk> chunk_;
  std::vector<Segment>* out_ = nullptr;
  std::uint32_t skipped_count_ = 0;
  std::uint32_t next_record_ = 0;
  std::size_t next_fault_ = 0;
  std::size_t next_notice_ = 0;
  std::size_t next_origin_ = 0;
  std::size_t next_key_change_ = 0;
};

}  // namespace keyfold
