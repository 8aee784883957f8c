sanity_library(sanity_store *.cpp history/profile*.cpp)
target_link_libraries(sanity_store PUBLIC sanity_core)

# Apart, so that a prolog loads no SQLite.
sanity_library(sanity_database history/*.cpp)
target_link_libraries(sanity_database PUBLIC sanity_store PRIVATE SQLite::SQLite3)
