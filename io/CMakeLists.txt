file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(keyfold_io STATIC ${sources})
target_link_libraries(keyfold_io
  PUBLIC keyfold_engine PkgConfig::rdkafka
  PRIVATE absl::strings PkgConfig::gmp CURL::libcurl simdjson::simdjson PkgConfig::isal PkgConfig::pq
          PkgConfig::protobuf PkgConfig::rocksdb PkgConfig::zstd SQLite::SQLite3
          BZip2::BZip2 PkgConfig::archive PkgConfig::lz4 PkgConfig::lzma PkgConfig::snappy)
