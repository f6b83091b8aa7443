import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Fills __consumer_offsets with every kind of record that consumers, transactional producers and
 * admin clients can cause. Arguments: the brokers, a topic of four partitions, and one to delete.
 */
public final class OffsetsTraffic {
    private static final String AWKWARD = "\"quoted\" \\ \t\n\b\f\r\u001b\u007f \u00e9 \ud83d\ude00";

    private final String bootstrap;
    private final String topic;

    private OffsetsTraffic(String bootstrap, String topic) {
        this.bootstrap = bootstrap;
        this.topic = topic;
    }

    public static void main(String[] args) throws Exception {
        OffsetsTraffic traffic = new OffsetsTraffic(args[0], args[1]);
        traffic.group("classic", "classic", "classic", false);
        traffic.group("static", "classic", "classic", true);
        traffic.group("kip848", "consumer", "consumer", false);
        traffic.group("kip848-static", "consumer", "consumer", true);
        traffic.group("mixed", "classic", "consumer", false);
        traffic.regex();
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", args[0]))) {
            traffic.administer(admin, args[2]);
        }
        traffic.transactions();
        // Closing the last producer would abort the transaction that is to stay open.
        Runtime.getRuntime().halt(0);
    }

    private void group(String group, String first, String second, boolean isStatic) {
        KafkaConsumer<String, String> a = consumer(group, first, isStatic ? "a" : null);
        KafkaConsumer<String, String> b = consumer(group, second, isStatic ? "b" : null);
        a.subscribe(List.of(topic));
        settle(List.of(a));
        a.commitSync(offset(0, 1));
        b.subscribe(List.of(topic));
        settle(List.of(a, b));
        for (KafkaConsumer<String, String> member : List.of(a, b)) {
            for (TopicPartition partition : member.assignment()) {
                long offset = 10 + partition.partition();
                member.commitSync(Map.of(partition, new OffsetAndMetadata(offset, Optional.of(0), group)));
            }
        }
        close(a);
        close(b);
    }

    private void regex() {
        KafkaConsumer<String, String> member = consumer("regex", "consumer", null);
        member.subscribe(new SubscriptionPattern(topic));
        settle(List.of(member));
        member.commitSync(offset(1, 20));
        close(member);
    }

    private void administer(Admin admin, String doomed) throws Exception {
        Map<TopicPartition, OffsetAndMetadata> offsets = Map.of(
                new TopicPartition(topic, 0), new OffsetAndMetadata(Long.MAX_VALUE, AWKWARD),
                new TopicPartition(topic, 1), new OffsetAndMetadata(31),
                new TopicPartition(doomed, 0), new OffsetAndMetadata(32));
        admin.alterConsumerGroupOffsets(AWKWARD, offsets).all().get();
        admin.deleteConsumerGroupOffsets(AWKWARD, offset(1, 0).keySet()).all().get();
        admin.deleteConsumerGroups(List.of("classic", "kip848")).all().get();
        admin.deleteTopics(List.of(doomed)).all().get();
        while (admin.listConsumerGroupOffsets(AWKWARD).partitionsToOffsetAndMetadata().get().size() > 1) {
            Thread.sleep(50);
        }
    }

    private void transactions() {
        KafkaConsumer<String, String> member = consumer("transactional", "classic", null);
        member.subscribe(List.of(topic));
        settle(List.of(member));
        ConsumerGroupMetadata group = member.groupMetadata();
        Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "transactional.id", "traffic",
                "transaction.timeout.ms", 900_000);
        KafkaProducer<String, String> producer =
                new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
        producer.initTransactions();

        producer.beginTransaction();
        for (int partition = 0; partition < 4; partition++) {
            producer.sendOffsetsToTransaction(offset(partition, 40), group);
        }
        producer.commitTransaction();

        producer.beginTransaction();
        producer.sendOffsetsToTransaction(offset(1, 41), group);
        producer.abortTransaction();

        // A plain commit overtakes this one before its marker.
        producer.beginTransaction();
        producer.sendOffsetsToTransaction(offset(2, 42), group);
        member.commitSync(offset(2, 43));
        producer.commitTransaction();

        producer.beginTransaction();
        producer.sendOffsetsToTransaction(offset(3, 44), group);
        close(member);
    }

    private Map<TopicPartition, OffsetAndMetadata> offset(int partition, long offset) {
        return Map.of(new TopicPartition(topic, partition), new OffsetAndMetadata(offset));
    }

    private KafkaConsumer<String, String> consumer(String group, String protocol, String instance) {
        Map<String, Object> config = new HashMap<>(Map.of("bootstrap.servers", bootstrap, "group.id", group,
                "group.protocol", protocol, "enable.auto.commit", false, "fetch.max.wait.ms", 50));
        if (protocol.equals("classic")) {
            config.put("heartbeat.interval.ms", 100);
            config.put("session.timeout.ms", 900_000);
        }
        if (instance != null) {
            config.put("group.instance.id", instance);
            config.put("client.rack", "rack-" + instance);
        }
        return new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
    }

    /** Polls until the members share the four partitions evenly. */
    private static void settle(List<KafkaConsumer<String, String>> members) {
        long deadline = System.nanoTime() + Duration.ofMinutes(2).toNanos();
        while (!members.stream().allMatch(member -> member.assignment().size() == 4 / members.size())) {
            if (System.nanoTime() > deadline) {
                throw new IllegalStateException("the group did not settle");
            }
            members.forEach(member -> member.poll(Duration.ofMillis(50)));
        }
    }

    private static void close(KafkaConsumer<String, String> member) {
        member.close(CloseOptions.timeout(Duration.ofSeconds(30)));
    }
}
