// A thin layer over SQLite.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "base/text.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace sanity::store {

struct CorruptDatabase : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A connection to SQLite. What has not been committed when it ends is undone.
class Database {
 public:
  using Value = std::variant<std::int64_t, double, std::string>;

  struct Cell {
    std::int64_t integer = 0;
    double real = 0;
    std::string text;
  };
  using Row = std::vector<Cell>;

  // All of these throw CorruptDatabase, or std::runtime_error for whatever else goes wrong.
  explicit Database(const fs::path& file);
  std::vector<Row> run(const std::string& statement, std::initializer_list<Value> values = {});
  void run_script(const char* statements);

 private:
  void check(int status) const;

  fs::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<std::string, std::shared_ptr<sqlite3_stmt>> prepared_;
};

}  // namespace sanity::store
