#include "io/sources/chained_source.h"

namespace keyfold {
namespace {

class ChainedSource final : public Source {
 public:
  ChainedSource(std::unique_ptr<Source> archive, std::unique_ptr<Source> live)
      : archive_(std::move(archive)), live_(std::move(live)) {}

  [[nodiscard]] bool is_live() const override { return true; }

  void read(Intake& intake) override {
    if (!skips_archive_) archive_->read(intake);
    live_->read(intake);
  }

  [[nodiscard]] Position position() const override {
    Position position = live_->position();
    const bool has_reached_live = !position.bytes.empty();
    if (!has_reached_live) position = archive_->position();
    position.bytes += has_reached_live ? 'L' : 'A';
    return position;
  }

  void resume(std::string_view position) override {
    skips_archive_ = position.ends_with('L');
    (skips_archive_ ? live_ : archive_)->resume(position.substr(0, position.size() - 1));
  }

  // A position in the live source no longer says which files came before it.
  [[nodiscard]] std::string describe_loss(std::string_view old_position, std::string_view /*kept*/) override {
    Source& source = old_position.ends_with('L') ? *live_ : *archive_;
    return source.describe_loss(old_position.substr(0, old_position.size() - (old_position.empty() ? 0 : 1)), {});
  }

 private:
  std::unique_ptr<Source> archive_;
  std::unique_ptr<Source> live_;
  bool skips_archive_ = false;
};

}  // namespace

std::unique_ptr<Source> chain_sources(std::unique_ptr<Source> archive, std::unique_ptr<Source> live) {
  return std::make_unique<ChainedSource>(std::move(archive), std::move(live));
}

}  // namespace keyfold
