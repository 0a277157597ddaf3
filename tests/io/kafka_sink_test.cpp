// Errors that a real broker cannot be made to give, injected into the mock cluster.
#include "io/kafka/kafka_sink.h"

#include <gtest/gtest.h>
#include <librdkafka/rdkafka_mock.h>

#include "io/kafka/embedded_cluster.h"
#include "io/kafka/topic_reader.h"

namespace keyfold {
namespace {

constexpr std::int16_t kProduceRequest = 0;
constexpr std::int16_t kEndTransactionRequest = 26;
constexpr int kRecordCount = 500;

std::string failure_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "no failure";
}

class KafkaSinkTest : public testing::Test {
 protected:
  void fail_next_produce(rd_kafka_resp_err_t error) {
    rd_kafka_mock_push_request_errors_array(cluster_.handle(), kProduceRequest, 1, &error);
  }

  void produce_all() {
    KafkaSink sink(settings_, plan_, topics_);
    const std::unique_ptr<RecordWriter> writer = sink.make_writer();
    for (int number = 0; number < kRecordCount; ++number) writer->write({0, 0, {"the-key"}, std::to_string(number)});
    writer->flush();
    sink.finish();
  }

  // From librdkafka's own list of the properties that a transactional producer was given.
  std::string socket_timeout_with(Properties properties) {
    properties["debug"] = "conf";
    testing::internal::CaptureStderr();
    const std::string failure =
        failure_of([&] { const KafkaSink sink({cluster_.address(), properties}, plan_, topics_, "the-id"); });
    const std::string logged = testing::internal::GetCapturedStderr();
    EXPECT_EQ(failure, "no failure");
    constexpr std::string_view kLabel = " socket.timeout.ms = ";
    const std::size_t at = logged.find(kLabel);
    return at == std::string::npos ? "unset" : std::to_string(std::stoi(logged.substr(at + kLabel.size())));
  }

  EmbeddedCluster cluster_;
  // So small that the queue is full most of the time.
  KafkaSettings settings_{cluster_.address(), {{"queue.buffering.max.messages", "40"}, {"linger.ms", "0"}}};
  Plan plan_{.views = {{"t"}}};
  std::vector<TopicFacts> topics_{cluster_.create({"t"})};
};

TEST_F(KafkaSinkTest, AFullQueueAndRetriesKeepTheOrder) {
  fail_next_produce(RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS);
  fail_next_produce(RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION);
  settings_.properties["max.in.flight"] = "1";  // The mock cluster does not check sequence numbers.
  produce_all();

  const KafkaAdmin admin(settings_, std::chrono::seconds(10));
  TopicReader reader(settings_, admin, std::chrono::seconds(10));
  reader.read_partitions("t", 1);
  int count = 0;
  while (!reader.is_caught_up()) {
    if (const KafkaMessage message = reader.next(std::chrono::seconds(1))) {
      ASSERT_EQ(value_of(*message), std::to_string(count++));
    }
  }
  EXPECT_EQ(count, kRecordCount);
}

TEST_F(KafkaSinkTest, ARefusedRecordFailsTheRunAndIsNamed) {
  fail_next_produce(RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
  try {
    produce_all();
    FAIL() << "no failure";
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "cannot deliver key the-key to topic t: Broker: Message size too large");
  }
}

TEST_F(KafkaSinkTest, ACancelledCheckpointCommitsNothing) {
  std::ignore = cluster_.create({"progress"});
  KafkaSink sink(settings_, plan_, topics_, "the-id");
  sink.begin_transactions();
  const KafkaObject<rd_kafka_topic_t> progress = sink.open_topic("progress");
  const std::unique_ptr<RecordWriter> writer = sink.make_writer();
  writer->write({0, 0, {"the-key"}, "1"});
  writer->flush();
  sink.finish();
  // The mock cluster shows uncommitted records too, so this marks the first request to end the transaction.
  const rd_kafka_resp_err_t fenced = RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH;
  rd_kafka_mock_push_request_errors_array(cluster_.handle(), kEndTransactionRequest, 1, &fenced);

  sink.cancel();
  EXPECT_EQ(failure_of([&] { sink.commit({progress.get(), 0, "key", "position", "ahead"}); }),
            "the checkpoint was cancelled");
  EXPECT_TRUE(failure_of([&] { std::ignore = sink.abort_for_restart(); }).starts_with("fenced"));
}

// Left unset, it would be nearly the transaction's 15 minutes.
TEST_F(KafkaSinkTest, ARequestTimesOutWithinAMinuteAndBeforeItsTransaction) {
  EXPECT_EQ(socket_timeout_with({}), "60000");
  EXPECT_EQ(socket_timeout_with({{"transaction.timeout.ms", "300000"}}), "60000");
  EXPECT_EQ(socket_timeout_with({{"transaction.timeout.ms", "5000"}}), "4900");
  EXPECT_EQ(socket_timeout_with({{"socket.timeout.ms", "70000"}}), "70000");
}

}  // namespace
}  // namespace keyfold
