# The plugin links this alone, so it needs no library.
sanity_library(sanity_request text.cpp catalogue.cpp request.cpp)

sanity_library(sanity_wire json.cpp)
target_link_libraries(sanity_wire PUBLIC sanity_request nlohmann_json::nlohmann_json fmt::fmt)
