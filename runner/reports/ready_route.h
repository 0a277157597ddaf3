// Answers /ready with 200 or 503. The Prometheus library has no route that can fail, so this hooks into its server.
#pragma once

#include <functional>
#include <string>

struct CivetCallbacks;

namespace keyfold {

class ReadyRoute {
 public:
  // For the server that is given callbacks() and listens on this address. It must outlive that.
  ReadyRoute(const std::string& address, const std::function<bool()>& is_ready);
  ReadyRoute(const ReadyRoute&) = delete;
  ReadyRoute& operator=(const ReadyRoute&) = delete;
  ~ReadyRoute();

  [[nodiscard]] static const CivetCallbacks* callbacks();

 private:
  int port_;
  bool is_registered_;
};

}  // namespace keyfold
