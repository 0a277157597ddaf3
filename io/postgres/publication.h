// The publication, which tells pgoutput what to send. A comment marks one that keyfold created.
#pragma once

#include <string>
#include <vector>

#include "io/postgres/table_catalog.h"

namespace keyfold {

// The statements that would make it publish the tables; empty if it does. Throws std::runtime_error,
// naming the fix, if that takes rights that we lack, or a change to a publication that is not ours.
[[nodiscard]] std::string plan_publication(PgConnection& connection, const std::string& name,
                                           const std::vector<PgTable>& tables);

// Slots have no comments, so our publication's says which we created.
void note_created_slot(PgConnection& connection, const std::string& publication, const std::string& slot);
[[nodiscard]] bool has_noted_slot(PgConnection& connection, const std::string& publication, const std::string& slot);

enum class PublicationOwner : std::uint8_t { kNobody, kKeyfold, kUser };
[[nodiscard]] PublicationOwner publication_owner(PgConnection& connection, const std::string& name);

// Whether the table has the column, and the publication's column list does not.
[[nodiscard]] bool is_left_out(PgConnection& connection, const std::string& publication, const PgTable& table,
                               const std::string& column);

}  // namespace keyfold
