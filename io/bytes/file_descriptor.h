#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace keyfold {

// Throws "WHAT NAME: errno's text".
[[noreturn]] void throw_file_error(std::string_view what, std::string_view name);

// An open file, closed when this is destroyed.
class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int number) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor();

  // "-" is standard input. Opening a named pipe does not wait for its writer.
  [[nodiscard]] static FileDescriptor open_to_read(const std::string& path);
  [[nodiscard]] static FileDescriptor open_to_append(const std::string& path);
  [[nodiscard]] static FileDescriptor open_to_replace(const std::string& path);

  [[nodiscard]] FileDescriptor duplicate() const;
  // Less at the file's end, or if it cannot be read.
  [[nodiscard]] std::string read_at(std::uint64_t offset, std::size_t size) const;
  void sync(std::string_view name) const;

  [[nodiscard]] int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// `name` is for the error message.
void write_all(int descriptor, std::string_view bytes, std::string_view name);

}  // namespace keyfold
