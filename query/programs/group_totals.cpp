#include "query/programs/group_totals.h"

#include <algorithm>

#include "engine/state/byte_bag.h"
#include "query/programs/tuple.h"

namespace keyfold::query {
namespace {

void count_text(ByteBag& counts, std::string_view text, bool is_added) {
  counts.change(text, text.size(), is_added ? 1 : -1);
}

struct GroupState final : Aggregator::State {
  std::uint64_t row_count = 0;
  bool has_been_stored = false;
  CountedVector<std::unique_ptr<Accumulator>> accumulators;
  // The rows' dependents and keys. Nearly always one, but equal keys may be spelt in several ways, and the least stands
  // for them all.
  ByteBag spellings;
  std::unique_ptr<ByteBag> faults;
};

class GroupTotals final : public Aggregator {
 public:
  explicit GroupTotals(std::shared_ptr<const AggregatorSpec> spec) : spec_(std::move(spec)), shown_(spec_->dependents) {
    frame_.columns.resize(spec_->column_count);
    shown_.insert(shown_.end(), spec_->keys.begin(), spec_->keys.end());
    for (const AggregateCall& call : spec_->calls) makers_.push_back(accumulator_maker(call.function));
  }

  [[nodiscard]] std::unique_ptr<GroupState> make_state() const {
    auto group = std::make_unique<GroupState>();
    group->accumulators.reserve(makers_.size());
    for (std::size_t index = 0; index < makers_.size(); ++index)
      group->accumulators.push_back(makers_[index](spec_->calls[index].function));
    return group;
  }

  void add(std::unique_ptr<State>& state, const Row& child) override {
    if (!state) state = make_state();
    auto& group = static_cast<GroupState&>(*state);
    ++group.row_count;
    update(group, child, true);
  }

  void remove(std::unique_ptr<State>& state, const Row& child) override {
    auto& group = static_cast<GroupState&>(*state);
    // Its sets may have members in the store, which must not be left there.
    if (--group.row_count > 0 || group.has_been_stored) update(group, child, false);
    if (group.row_count == 0) state.reset();
  }

  std::string_view result(const State& state) override {
    const auto& group = static_cast<const GroupState&>(state);
    frame_.scratch.clear();
    const Value fault = fault_of(group);
    bytes_.clear();
    append_tuple(bytes_, fault, {}, frame_);
    if (!group.spellings.empty()) bytes_.append(group.spellings.front().rank);
    for (const auto& accumulator : group.accumulators)
      append_value(bytes_, fault.is_error() ? fault : accumulator->result(frame_.scratch));
    return bytes_.view();
  }

  void transfer(std::unique_ptr<State>& state, Serializer& serializer) override {
    if (!state) state = make_state();
    auto& group = static_cast<GroupState&>(*state);
    group.has_been_stored = true;
    serializer(group.row_count, group.spellings);
    for (const auto& accumulator : group.accumulators) serializer(*accumulator);
    if (!serializer.pass(group.faults != nullptr)) return;
    if (!group.faults) group.faults = std::make_unique<ByteBag>();
    serializer(*group.faults);
  }

 private:
  void update(GroupState& group, const Row& child, bool is_added) {
    frame_.scratch.clear();
    Value fault = read_row(child, spec_->rows, frame_);
    if (!shown_.empty()) {
      bytes_.clear();
      for (const ColumnId column : shown_) append_value(bytes_, frame_.columns[column]);
      count_text(group.spellings, bytes_.view(), is_added);
    }
    for (std::size_t index = 0; index < spec_->calls.size() && !fault.is_error(); ++index)
      fault = update(*group.accumulators[index], spec_->calls[index], is_added);
    if (!fault.is_error()) return;
    if (!group.faults) group.faults = std::make_unique<ByteBag>();
    count_text(*group.faults, fault.bytes(), is_added);
  }

  // Gives null, or the error that kept the row out.
  Value update(Accumulator& accumulator, const AggregateCall& call, bool is_added) {
    if (call.filter && !frame_.columns[*call.filter].is_true())
      return frame_.columns[*call.filter].is_error() ? frame_.columns[*call.filter] : Value();
    args_.clear();
    for (const ColumnId column : call.args) {
      if (args_.emplace_back(frame_.columns[column]).is_error()) return args_.back();
    }
    const Value order = call.order ? frame_.columns[*call.order] : Value::of_bytes(TypeKind::kBytes, "");
    if (order.is_error()) return order;
    if (is_added) {
      accumulator.add(args_, order.bytes(), frame_.scratch);
    } else {
      accumulator.remove(args_, order.bytes(), frame_.scratch);
    }
    return {};
  }

  [[nodiscard]] Value fault_of(const GroupState& group) const {
    if (group.faults && !group.faults->empty()) return Value::of_bytes(TypeKind::kError, group.faults->front().rank);
    if (group.spellings.distinct_count() > 1 &&
        dependents_in(group.spellings.front().rank) != dependents_in(group.spellings.back().rank)) {
      return Value::of_bytes(TypeKind::kError,
                             "the rows of a group differ in a column that is not in GROUP BY, so what it groups by is "
                             "not their table's key");
    }
    return {};
  }

  [[nodiscard]] std::string_view dependents_in(std::string_view spelling) const {
    std::string_view rest = spelling;
    for (std::size_t count = 0; count < spec_->dependents.size(); ++count) std::ignore = take_value(rest);
    return spelling.substr(0, spelling.size() - rest.size());
  }

  std::shared_ptr<const AggregatorSpec> spec_;
  ColumnIds shown_;
  std::vector<MakeAccumulator> makers_;
  Frame frame_;
  std::vector<Value> args_;
  ByteBuffer bytes_;
};

}  // namespace

std::unique_ptr<Aggregator> make_aggregator(std::shared_ptr<const AggregatorSpec> spec) {
  return std::make_unique<GroupTotals>(std::move(spec));
}

std::string totals_of_nothing(const AggregatorSpec& spec) {
  GroupTotals totals(std::make_shared<AggregatorSpec>(spec));
  return std::string(totals.result(*totals.make_state()));
}

}  // namespace keyfold::query
