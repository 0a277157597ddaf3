// The join of KafkaStreamsPeer with its stores in RocksDB, in a gigabyte. Each run goes on from the one before.
// Arguments: the brokers, the state folder, and the file for the documents. It prints the seconds from the first
// record read to the last document.
//
// It has no changelogs and no transactions, which favours it: a crash would lose its state.

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.TopologyConfig;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.CompactionStyle;
import org.rocksdb.CompressionType;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;
import org.rocksdb.WriteBufferManager;

public final class RocksDbPeer {
  private static final String APPLICATION = "streams-on-disk";

  private static volatile long lastDocumentNs;

  public static void main(String[] arguments) throws Exception {
    var settings = new HashMap<>(KafkaStreamsPeer.SETTINGS);
    settings.putAll(KafkaStreamsPeer.AT_LEAST_ONCE);
    settings.putAll(Map.of(
        "application.id", APPLICATION,
        "bootstrap.servers", arguments[0],
        "state.dir", arguments[1],
        "dsl.store.suppliers.class", BuiltInDslStoreSuppliers.RocksDBDslStoreSuppliers.class,
        "rocksdb.config.setter", SharedMemory.class,
        // Rows are large, and these buffers are on the heap.
        "buffered.records.per.partition", 2000,
        "consumer.max.poll.records", 2000));
    var config = new StreamsConfig(settings);
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", arguments[0]));
        var out = new PrintStream(new BufferedOutputStream(new FileOutputStream(arguments[2]), 1 << 20))) {
      var builder = new StreamsBuilder(new TopologyConfig(config));
      KafkaStreamsPeer.documents(builder).foreach((key, document) -> {
        out.println(new String(key, UTF_8) + '\t' + new String(document, UTF_8));
        lastDocumentNs = System.nanoTime();
      });
      try (var streams = new KafkaStreams(builder.build(), config)) {
        streams.pause();
        streams.start();
        KafkaStreamsPeer.await(streams, () -> KafkaStreamsPeer.isBalanced(admin, APPLICATION));
        streams.resume();
        KafkaStreamsPeer.await(streams, () -> isDrained(admin));
      }
    }
    long firstReadNs = KafkaStreamsPeer.firstReadNs.get();
    System.out.println((lastDocumentNs - firstReadNs) / 1e9);
  }

  // A commit follows the records that its input gave, so the commits are asked for before the ends.
  private static boolean isDrained(Admin admin) throws Exception {
    var commits = admin.listConsumerGroupOffsets(APPLICATION).partitionsToOffsetAndMetadata().get();
    var topics = new ArrayList<>(KafkaStreamsPeer.INPUT_TOPICS);
    topics.addAll(KafkaStreamsPeer.topicsOf(admin, APPLICATION));
    var partitions = new HashMap<TopicPartition, OffsetSpec>();
    for (String topic : topics) {
      for (int index = 0; index < KafkaStreamsPeer.INPUT_PARTITIONS; ++index) {
        partitions.put(new TopicPartition(topic, index), OffsetSpec.latest());
      }
    }
    return admin.listOffsets(partitions).all().get().entrySet().stream().allMatch(end -> {
      var commit = commits.get(end.getKey());
      return (commit == null ? 0 : commit.offset()) == end.getValue().offset();
    });
  }

  // Each store has its own RocksDB, so by default their memory has no common bound.
  public static final class SharedMemory implements RocksDBConfigSetter {
    private static final Cache CACHE = new LRUCache(512 << 20, -1, false, 0.2);
    private static final WriteBufferManager WRITE_BUFFERS = new WriteBufferManager(192 << 20, CACHE);

    @Override
    public void setConfig(String store, Options options, Map<String, Object> settings) {
      var tables = (BlockBasedTableConfig) options.tableFormatConfig();
      tables.setBlockCache(CACHE).setCacheIndexAndFilterBlocks(true).setCacheIndexAndFilterBlocksWithHighPriority(true);
      options.setTableFormatConfig(tables);
      options.setWriteBufferManager(WRITE_BUFFERS);
      // As keyfold has them: fewer files to look in, and more rows in the page cache.
      options.setCompactionStyle(CompactionStyle.LEVEL);
      options.setCompressionType(CompressionType.LZ4_COMPRESSION);
    }

    @Override
    public void close(String store, Options options) {}
  }
}
