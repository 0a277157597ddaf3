// Makes running out of memory a failure like any other: a message, a report in --stats, and exit status 1.
//
// Where it can, that goes by std::bad_alloc. A library that aborts instead, or a thread that cannot pass the exception
// on, ends the process at once, with texts that were prepared beforehand.
#pragma once

#include <exception>

#include "pipeline/run_options.h"

namespace keyfold {

// Before any thread is started.
void prepare_for_out_of_memory(const RunOptions& options);
// A thread that cannot be started counts too, since its stack is what does not fit.
[[nodiscard]] bool is_out_of_memory(const std::exception& error);
// Allocates nothing. It leaves a report that the run has written.
[[noreturn]] void exit_out_of_memory();

}  // namespace keyfold
