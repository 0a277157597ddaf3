// A slice's side of a source that it gets through the steps topic; see StepRecord.
#pragma once

#include <memory>

#include "io/kafka/settings.h"
#include "io/kafka/step_record.h"
#include "io/sources/copy_reader.h"
#include "io/sources/source_context.h"

namespace keyfold {

[[nodiscard]] std::unique_ptr<Source> make_relayed_source(const KafkaSettings& settings, StepStream stream,
                                                          std::unique_ptr<CopyReader> copies,
                                                          const SourceContext& context);

}  // namespace keyfold
