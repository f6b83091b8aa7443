import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Java's consumer and transactional producer as a client of the copying cases. */
final class CopyBench {
    private CopyBench() {}

    public static void main(String[] args) throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            Map<String, Object> from = Map.of(
                    "bootstrap.servers", args[0],
                    "group.id", words[0],
                    "max.poll.records", words[2],
                    "max.partition.fetch.bytes", words[3],
                    "isolation.level", "read_committed",
                    "enable.auto.commit", "false",
                    "auto.offset.reset", "earliest",
                    "receive.buffer.bytes", "-1");
            Map<String, Object> to = Map.of(
                    "bootstrap.servers", args[0],
                    "transactional.id", words[0],
                    "batch.size", words[4],
                    // The default is 100 ms, and the markers take about one.
                    "retry.backoff.ms", "2",
                    "send.buffer.bytes", "-1");
            int size = Integer.parseInt(words[2]);
            String result;
            var reader = new ByteArrayDeserializer();
            var writer = new ByteArraySerializer();
            try (var consumer = new KafkaConsumer<>(from, reader, reader);
                    var producer = new KafkaProducer<>(to, writer, writer)) {
                producer.initTransactions();
                consumer.subscribe(List.of(args[1]));
                long left = Long.parseLong(words[1]) + size - transact(consumer, producer, words[0], size);
                long cpu = Sampler.cpuNanos();
                long wall = System.nanoTime();
                while (left > 0) {
                    left -= transact(consumer, producer, words[0], size);
                }
                result = (Sampler.cpuNanos() - cpu) + " " + (System.nanoTime() - wall);
            }
            System.out.println(result);
        }
    }

    /** Copies at least so many records, and more if a poll has come short. */
    private static int transact(
            Consumer<byte[], byte[]> consumer, Producer<byte[], byte[]> producer, String output, int size) {
        Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
        int count = 0;
        producer.beginTransaction();
        while (count < size) {
            var records = consumer.poll(Duration.ofSeconds(1));
            for (var it : records) {
                producer.send(new ProducerRecord<>(output, it.partition(), it.key(), it.value()));
            }
            offsets.putAll(records.nextOffsets());
            count += records.count();
        }
        producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
        producer.commitTransaction();
        return count;
    }
}
