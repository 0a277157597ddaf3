// What kcat cannot do to a topic. Usage: java TopicAdmin.java ADDRESS delete|expire|grow TOPIC
import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.common.TopicPartition;

class TopicAdmin {
  public static void main(String[] args) throws Exception {
    try (Admin admin = Admin.create(Map.<String, Object>of("bootstrap.servers", args[0]))) {
      String topic = args[2].split(",")[0]; // Only delete takes several.
      int count = admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions().size();
      Map<TopicPartition, RecordsToDelete> everything = new HashMap<>();
      for (int number = 0; number < count; number++) {
        everything.put(new TopicPartition(topic, number), RecordsToDelete.beforeOffset(-1));
      }
      switch (args[1]) {
        case "delete" -> admin.deleteTopics(List.of(args[2].split(","))).all().get();
        case "expire" -> admin.deleteRecords(everything).all().get();
        case "grow" -> admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(count + 1))).all().get();
        default -> throw new IllegalArgumentException(args[1]);
      }
    }
  }
}
