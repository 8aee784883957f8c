#include "store/history/database.hpp"

#include <sqlite3.h>

#include "base/text.hpp"

namespace sanity::store {
namespace {

int bind(sqlite3_stmt* statement, int index, const Database::Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return sqlite3_bind_int64(statement, index, *integer);
  if (const auto* real = std::get_if<double>(&value)) return sqlite3_bind_double(statement, index, *real);
  return sqlite3_bind_text(statement, index, std::get<std::string>(value).c_str(), -1, nullptr);
}

}  // namespace

Database::Database(const fs::path& file) : file_(file), connection_(nullptr, sqlite3_close) {
  sqlite3* opened = nullptr;
  const int status = sqlite3_open(file.c_str(), &opened);
  connection_.reset(opened);
  check(status);
  // Archivists take turns, so this is for an administrator's own queries.
  sqlite3_busy_timeout(opened, 5000);
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_DONE) return;
  const std::string message = file_.string() + ": " + sqlite3_errmsg(connection_.get());
  // Our statements are fixed, so a plain error means that a table is not as we made it.
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB || status == SQLITE_ERROR) throw CorruptDatabase(message);
  throw std::runtime_error(message);
}

std::vector<Database::Row> Database::run(const std::string& statement, std::initializer_list<Value> values) {
  std::shared_ptr<sqlite3_stmt>& kept = prepared_[statement];
  sqlite3_stmt* prepared = kept.get();
  if (prepared == nullptr) {
    check(sqlite3_prepare_v2(connection_.get(), statement.c_str(), -1, &prepared, nullptr));
    kept.reset(prepared, sqlite3_finalize);
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> guard(prepared, sqlite3_reset);
  int index = 0;
  for (const Value& value : values) check(sanity::store::bind(prepared, ++index, value));

  std::vector<Row> rows;
  int status = SQLITE_OK;
  while ((status = sqlite3_step(prepared)) == SQLITE_ROW) {
    Row& row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(prepared); ++column) {
      row.push_back({sqlite3_column_int64(prepared, column), sqlite3_column_double(prepared, column)});
      if (sqlite3_column_type(prepared, column) == SQLITE_TEXT)
        row.back().text = reinterpret_cast<const char*>(sqlite3_column_text(prepared, column));
    }
  }
  check(status);
  return rows;
}

void Database::run_script(const char* statements) {
  check(sqlite3_exec(connection_.get(), statements, nullptr, nullptr, nullptr));
}

}  // namespace sanity::store
