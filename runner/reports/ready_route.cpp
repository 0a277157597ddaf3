#include "runner/reports/ready_route.h"

#include <CivetServer.h>

#include <map>
#include <mutex>
#include <string_view>

namespace keyfold {
namespace {

// The hook takes no context, so it finds its route by the port.
std::mutex ready_mutex;
std::map<int, std::function<bool()>> ready_by_port;

int answer_if_ready_route(mg_connection* connection) {
  const mg_request_info& request = *mg_get_request_info(connection);
  if (request.local_uri == nullptr || std::string_view(request.local_uri) != "/ready") return 0;
  std::unique_lock lock(ready_mutex);
  const auto route = ready_by_port.find(request.server_port);
  const bool is_ready = route != ready_by_port.end() && route->second();
  lock.unlock();
  const std::string_view answer =
      is_ready
          ? "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 6\r\n\r\nready\n"
          : "HTTP/1.1 503 Service Unavailable\r\nContent-Type: text/plain\r\nContent-Length: 10\r\n\r\nnot ready\n";
  mg_write(connection, answer.data(), answer.size());
  return is_ready ? 200 : 503;
}

}  // namespace

ReadyRoute::ReadyRoute(const std::string& address, const std::function<bool()>& is_ready)
    : port_(std::stoi(address.substr(address.rfind(':') + 1))) {
  const std::lock_guard lock(ready_mutex);
  is_registered_ = ready_by_port.try_emplace(port_, is_ready).second;
}

ReadyRoute::~ReadyRoute() {
  const std::lock_guard lock(ready_mutex);
  if (is_registered_) ready_by_port.erase(port_);
}

const CivetCallbacks* ReadyRoute::callbacks() {
  static const CivetCallbacks kCallbacks = [] {
    CivetCallbacks hooks;
    hooks.begin_request = answer_if_ready_route;
    return hooks;
  }();
  return &kCallbacks;
}

}  // namespace keyfold
