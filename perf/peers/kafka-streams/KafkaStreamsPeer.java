// Prices with their widgets nested, as a Kafka Streams foreign-key join. perf/jvm_peers.py starts it and
// describes the protocol.
//
// keyfold sends every change, so the record cache, which folds changes, stays off. The other settings
// favour Kafka Streams, and rows stay JSON bytes throughout, so that no time goes on binding objects.
// It still sends fewer records than keyfold: the join drops a result whose price has changed meanwhile.

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.producer.ProducerInterceptor;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.GroupState;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.TopologyConfig;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorSupplier;
import org.apache.kafka.streams.processor.api.ProcessorSupplier;
import org.apache.kafka.streams.processor.api.ProcessorWrapper;
import org.apache.kafka.streams.processor.api.WrappedFixedKeyProcessorSupplier;
import org.apache.kafka.streams.processor.api.WrappedProcessorSupplier;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;
import org.apache.kafka.streams.state.StoreBuilder;

public final class KafkaStreamsPeer {
  static final int INPUT_PARTITIONS = 2;
  private static final int THREADS = 2;
  static final Map<String, Object> SETTINGS = Map.ofEntries(
      Map.entry("num.stream.threads", THREADS),
      Map.entry("statestore.cache.max.bytes", 0),
      Map.entry("dsl.store.suppliers.class", BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class),
      Map.entry("default.key.serde", Serdes.ByteArraySerde.class),
      Map.entry("default.value.serde", Serdes.ByteArraySerde.class),
      // Exactly once, each of the join's own two topics waits for a commit. Still, 100 and 500 ms were no faster.
      Map.entry("commit.interval.ms", 2000),
      Map.entry("max.task.idle.ms", -1),
      Map.entry("buffered.records.per.partition", 20_000),
      Map.entry("consumer.max.poll.records", 10_000),
      Map.entry("receive.buffer.bytes", -1),
      Map.entry("send.buffer.bytes", -1),
      Map.entry("producer.enable.idempotence", true),
      Map.entry("producer.acks", "all"),
      Map.entry("producer.batch.size", 1_000_000),
      Map.entry("producer.linger.ms", 50),
      Map.entry("producer.interceptor.classes", List.of(AcknowledgementClock.class.getName())));

  static final Map<String, Object> AT_LEAST_ONCE = Map.of("processor.wrapper.class", WithoutChangelogs.class);
  private static final Map<String, Object> EXACTLY_ONCE = Map.of("processing.guarantee", StreamsConfig.EXACTLY_ONCE_V2);

  private static final JsonFactory JSON = new JsonFactory();
  private static final byte[] WIDGET_FIELD = ",\"widget\":".getBytes(UTF_8);
  private static final byte[] NULL = "null".getBytes(UTF_8);
  static final List<String> INPUT_TOPICS = List.of("shop.public.widgets", "shop.public.prices");

  static final AtomicLong firstReadNs = new AtomicLong();
  private static volatile long lastAcknowledgedNs;

  public static void main(String[] arguments) throws Exception {
    String brokers = arguments[0];
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", brokers))) {
      var requests = new BufferedReader(new InputStreamReader(System.in));
      for (String request; (request = requests.readLine()) != null; ) {
        String[] words = request.split(" ");
        System.out.println(run(admin, brokers, words[0], words[1].equals("exactly-once") ? EXACTLY_ONCE : AT_LEAST_ONCE));
      }
    }
  }

  // The seconds from the first record read to the last one acknowledged.
  private static double run(Admin admin, String brokers, String output, Map<String, Object> guarantee)
      throws Exception {
    String application = "streams-" + UUID.randomUUID();
    var settings = new HashMap<>(SETTINGS);
    settings.putAll(guarantee);
    settings.putAll(Map.of("application.id", application, "bootstrap.servers", brokers));
    var config = new StreamsConfig(settings);
    firstReadNs.set(0);
    System.gc();
    try (var streams = new KafkaStreams(topology(config, output), config)) {
      // Paused until the last rebalance is over.
      streams.pause();
      streams.start();
      await(streams, () -> isBalanced(admin, application));
      streams.resume();
      await(streams, () -> isDrained(admin, application));
      streams.close();
      streams.cleanUp();
    }
    admin.deleteTopics(topicsOf(admin, application)).all().get();
    return (lastAcknowledgedNs - firstReadNs.get()) / 1e9;
  }

  private static Topology topology(StreamsConfig config, String output) {
    var builder = new StreamsBuilder(new TopologyConfig(config));
    documents(builder).to(output);
    return builder.build();
  }

  static KStream<byte[], byte[]> documents(StreamsBuilder builder) {
    return table(builder, "prices")
        .leftJoin(table(builder, "widgets"), KafkaStreamsPeer::widgetKey, KafkaStreamsPeer::document)
        .toStream();
  }

  private static KTable<byte[], byte[]> table(StreamsBuilder builder, String name) {
    return builder.<byte[], byte[]>stream("shop.public." + name)
        .mapValues(KafkaStreamsPeer::newRow)
        .toTable(Materialized.with(Serdes.ByteArray(), Serdes.ByteArray()));
  }

  private static byte[] newRow(byte[] change) {
    if (firstReadNs.get() == 0) firstReadNs.compareAndSet(0, System.nanoTime());
    try (JsonParser parser = JSON.createParser(change)) {
      byte[] row = null;
      parser.nextToken();
      for (String field; (field = parser.nextFieldName()) != null; ) {
        boolean isRow = parser.nextToken() == JsonToken.START_OBJECT && field.equals("after");
        int start = isRow ? (int) parser.currentTokenLocation().getByteOffset() : 0;
        parser.skipChildren();
        if (isRow) row = Arrays.copyOfRange(change, start, (int) parser.currentLocation().getByteOffset());
      }
      return row;
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private static byte[] widgetKey(byte[] price) {
    try (JsonParser parser = JSON.createParser(price)) {
      parser.nextToken();
      for (String field; (field = parser.nextFieldName()) != null; parser.skipChildren()) {
        parser.nextToken();
        if (field.equals("widget_id")) return ("{\"id\":" + parser.getLongValue() + "}").getBytes(UTF_8);
      }
      return null;
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private static byte[] document(byte[] price, byte[] widget) {
    byte[] nested = widget == null ? NULL : widget;
    return ByteBuffer.allocate(price.length + WIDGET_FIELD.length + nested.length)
        .put(price, 0, price.length - 1).put(WIDGET_FIELD).put(nested).put((byte) '}').array();
  }

  static void await(KafkaStreams streams, Callable<Boolean> condition) throws Exception {
    do {
      Thread.sleep(1000);
      if (!streams.state().isRunningOrRebalancing()) throw new IllegalStateException("Kafka Streams failed");
    } while (!condition.call());
  }

  // Asked of the group: while paused, an application with changelogs never says that it is running.
  static boolean isBalanced(Admin admin, String application) throws Exception {
    if (admin.listGroups().all().get().stream().noneMatch(group -> group.groupId().equals(application))) return false;
    var group = admin.describeConsumerGroups(List.of(application)).all().get().get(application);
    return group.groupState() == GroupState.STABLE
        && group.members().stream().filter(member -> !member.assignment().topicPartitions().isEmpty()).count() == THREADS;
  }

  static List<String> topicsOf(Admin admin, String prefix) throws Exception {
    return admin.listTopics().names().get().stream().filter(topic -> topic.startsWith(prefix)).toList();
  }

  // All input is committed, and the join's own topics have had time to empty. Their offsets would not tell: a commit
  // stops short of a topic's last transaction markers.
  private static boolean isDrained(Admin admin, String application) throws Exception {
    var commits = admin.listConsumerGroupOffsets(application).partitionsToOffsetAndMetadata().get();
    var partitions = new HashMap<TopicPartition, OffsetSpec>();
    for (String topic : INPUT_TOPICS) {
      for (int index = 0; index < INPUT_PARTITIONS; ++index) {
        partitions.put(new TopicPartition(topic, index), OffsetSpec.latest());
      }
    }
    return admin.listOffsets(partitions).all().get().entrySet().stream().allMatch(end -> {
      var commit = commits.get(end.getKey());
      return commit != null && commit.offset() == end.getValue().offset();
    }) && System.nanoTime() - lastAcknowledgedNs > 3e9;
  }

  // Keeps the wait for the last commit out of the time.
  public static final class AcknowledgementClock implements ProducerInterceptor<byte[], byte[]> {
    @Override
    public ProducerRecord<byte[], byte[]> onSend(ProducerRecord<byte[], byte[]> record) {
      return record;
    }

    @Override
    public void onAcknowledgement(RecordMetadata metadata, Exception error) {
      lastAcknowledgedNs = System.nanoTime();
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
  }

  // Materialized cannot reach the join's own subscription store, but a wrapper sees every store.
  public static final class WithoutChangelogs implements ProcessorWrapper {
    @Override
    public <K, V, L, W> WrappedProcessorSupplier<K, V, L, W> wrapProcessorSupplier(
        String name, ProcessorSupplier<K, V, L, W> supplier) {
      if (supplier.stores() != null) supplier.stores().forEach(StoreBuilder::withLoggingDisabled);
      return ProcessorWrapper.asWrapped(supplier);
    }

    @Override
    public <K, V, W> WrappedFixedKeyProcessorSupplier<K, V, W> wrapFixedKeyProcessorSupplier(
        String name, FixedKeyProcessorSupplier<K, V, W> supplier) {
      return ProcessorWrapper.asWrappedFixedKey(supplier);
    }
  }
}
