#include <fmt/core.h>

#include <string>
#include <vector>

#include "bench/generate/random.h"
#include "bench/generate/workloads.h"

namespace keyfold {
namespace {

struct Price {
  std::uint32_t widget;
  std::uint32_t cents;
};

std::string widget_row(std::uint32_t index, std::uint64_t revision) {
  return fmt::format(R"({{"id":{0},"name":"widget {0}","colour":"{1}","revision":{2}}})", index + 1,
                     index % 2 == 0 ? "red" : "green", revision);
}

std::string price_row(std::uint32_t index, Price price) {
  return fmt::format(R"({{"id":{},"widget_id":{},"price":{}.{:02},"currency":"EUR"}})", index + 1, price.widget + 1,
                     price.cents / 100, price.cents % 100);
}

// As the PostgreSQL connector writes it with the default replica identity: no old row.
std::string event(std::string_view table, std::string row, bool is_snapshot, std::uint64_t number,
                  std::uint32_t padding) {
  if (padding > 0) row.insert(row.size() - 1, fmt::format(R"(,"notes":"{:x<{}}")", "", padding));
  const std::uint64_t time_ms = 1'700'000'000'000 + number;
  return fmt::format(
      R"({{"before":null,"after":{},"source":{{"version":"2.7.0.Final","connector":"postgresql","name":"shop","ts_ms":{},)"
      R"("snapshot":"{}","db":"shop","sequence":null,"schema":"public","table":"{}","txId":{},"lsn":{},"xmin":null}},)"
      R"("op":"{}","ts_ms":{},"transaction":null}})"
      "\n",
      row, time_ms, is_snapshot, table, 1000 + number, 24'000'000 + (number * 120), is_snapshot ? 'r' : 'u',
      time_ms + 3);
}

}  // namespace

void write_widgets(const WidgetWorkload& workload, const WriteText& write) {
  Random random(workload.seed);
  std::vector<Price> prices;
  for (std::uint32_t index = 0; index < workload.rows; ++index)
    write(event("widgets", widget_row(index, 0), true, 0, workload.padding));
  for (std::uint32_t index = 0; index < workload.rows; ++index) {
    prices.push_back({index, 100 + random.below(10'000)});
    write(event("prices", price_row(index, prices.back()), true, 0, workload.padding));
  }
  for (std::uint64_t number = 1; number <= workload.updates; ++number) {
    const std::uint32_t index = random.below(workload.rows);
    const std::uint32_t kind = random.below(10);
    if (kind < 3) {
      write(event("widgets", widget_row(index, number), false, number, workload.padding));
      continue;
    }
    if (kind < 9) {
      prices[index].cents += 1 + random.below(50);
    } else {
      prices[index].widget = random.below(workload.rows);
    }
    write(event("prices", price_row(index, prices[index]), false, number, workload.padding));
  }
}

}  // namespace keyfold
