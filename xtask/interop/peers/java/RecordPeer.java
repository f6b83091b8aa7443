import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Produces the records on standard input, or reads a topic and prints its records. Unlike Kafka's
 * verifiable tools, it carries headers and timestamps.
 */
public final class RecordPeer {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);

    private RecordPeer() {}

    /** Takes "produce", "read" or "read-committed", then flags that each have a value. */
    public static void main(String[] args) throws IOException {
        Map<String, String> flags = new HashMap<>();
        for (int i = 1; i < args.length; i += 2) {
            flags.put(args[i], args[i + 1]);
        }
        Map<String, Object> config = new HashMap<>();
        config.put("bootstrap.servers", flags.get("--bootstrap-server"));
        if (args[0].equals("produce")) {
            config.put("compression.type", flags.get("--compression"));
            produce(config, flags.get("--topic"));
        } else if (args[0].equals("read-committed")) {
            readCommitted(config, flags.get("--topic"));
        } else {
            config.put("group.id", flags.get("--group-id"));
            read(config, flags.get("--topic"), Integer.parseInt(flags.get("--max-messages")));
        }
    }

    private static void produce(Map<String, Object> config, String topic) throws IOException {
        config.put("linger.ms", 50);
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                ProducerRecord<String, String> record = parse(topic, JSON.readTree(line));
                producer.send(record, (sent, error) -> {
                    if (error != null) {
                        error.printStackTrace();
                        Runtime.getRuntime().halt(1);
                    }
                    OUT.println(event("producer_send_success", sent.partition(), sent.offset(), record.value()));
                });
            }
        }
    }

    private static ProducerRecord<String, String> parse(String topic, JsonNode json) {
        int partition = json.get("partition").intValue();
        var record = new ProducerRecord<>(
                topic,
                partition < 0 ? null : partition,
                json.get("record_timestamp").longValue(),
                json.get("key").textValue(),
                json.get("value").textValue());
        for (JsonNode header : json.get("headers")) {
            String value = header.get(1).textValue();
            record.headers().add(header.get(0).textValue(), value == null ? null : value.getBytes(StandardCharsets.UTF_8));
        }
        return record;
    }

    private static void read(Map<String, Object> config, String topic, int count) {
        config.put("auto.offset.reset", "earliest");
        config.put("enable.auto.commit", false);
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            for (int left = count; left > 0; ) {
                for (ConsumerRecord<String, String> record : consumer.poll(Duration.ofSeconds(1))) {
                    if (left-- > 0) {
                        OUT.println(describe(record));
                    }
                }
            }
        }
    }

    /** Reads up to the high watermarks, so it does not end while a transaction is open. */
    private static void readCommitted(Map<String, Object> config, String topic) {
        var text = new StringDeserializer();
        Map<TopicPartition, Long> ends;
        try (var consumer = new KafkaConsumer<>(config, text, text)) {
            var partitions = consumer.partitionsFor(topic).stream();
            ends = consumer.endOffsets(partitions.map(it -> new TopicPartition(topic, it.partition())).toList());
        }
        config.put("isolation.level", "read_committed");
        try (var consumer = new KafkaConsumer<>(config, text, text)) {
            consumer.assign(ends.keySet());
            consumer.seekToBeginning(ends.keySet());
            while (ends.keySet().stream().anyMatch(it -> consumer.position(it) < ends.get(it))) {
                consumer.poll(Duration.ofMillis(200)).forEach(record -> OUT.println(describe(record)));
            }
        }
    }

    private static ObjectNode describe(ConsumerRecord<String, String> record) {
        ObjectNode event = event("record_data", record.partition(), record.offset(), record.value());
        event.put("key", record.key()).put("record_timestamp", record.timestamp());
        ArrayNode headers = event.putArray("headers");
        for (Header header : record.headers()) {
            byte[] value = header.value();
            headers.addArray().add(header.key()).add(value == null ? null : new String(value, StandardCharsets.UTF_8));
        }
        return event;
    }

    private static ObjectNode event(String name, int partition, long offset, String value) {
        return JSON.createObjectNode()
                .put("timestamp", System.currentTimeMillis())
                .put("name", name)
                .put("partition", partition)
                .put("offset", offset)
                .put("value", value);
    }
}
