#include "engine/stages/map_stage.h"

#include <array>

namespace keyfold {

MapStage::MapStage(const ShardContext& context, std::uint32_t index)
    : ChangeStage(context, index), sender_(context, outbox_, {false, index}) {
  for (std::size_t input = 0; input < plan_.inputs.size(); ++input) programs_.push_back(make_program(input));
}

template <class Visit>
void MapStage::for_each_output(std::uint32_t input, const Row& row, Visit visit) {
  RowProgram& program = *programs_[input];
  std::array<std::uint32_t, 2> place{input, 0};
  for (RowParts parts = program.run(row, {}); !parts.empty(); parts = program.next(), ++place[1]) {
    parts[kKeyPart] = key_.of({row.part(kKeyPart), {reinterpret_cast<const char*>(&place), sizeof place}});
    visit(Row(parts, false));
  }
}

bool MapStage::apply(Change& change, WorkBudget& budget) {
  const bool is_put = change.kind == Change::Kind::kPutChild;
  const Row none;
  for_each_output(change.input, change.row, [&](const Row& row) {
    sender_.replace({change.step, change.ordinal}, 0, is_put ? none : row, is_put ? row : none);
    budget.spend();
  });
  return true;
}

void MapStage::trace(const RowTest& is_wanted, const FollowInput& follow) {
  for (std::uint32_t input = 0; input < plan_.inputs.size(); ++input) {
    follow(plan_.inputs[input], [&](const Row& given) {
      bool is_found = false;
      for_each_output(input, given, [&](const Row& row) { is_found = is_found || is_wanted(row); });
      return is_found;
    });
  }
}

bool MapStage::close_step(Step /*step*/, WorkBudget& /*budget*/) {
  sender_.close_step();
  return true;
}

}  // namespace keyfold
