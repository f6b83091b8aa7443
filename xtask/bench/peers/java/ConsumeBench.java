import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/** Java's consumer as a client of the consuming cases. */
final class ConsumeBench {
    private ConsumeBench() {}

    public static void main(String[] args) throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            var settings = new HashMap<String, Object>(Map.of(
                    "bootstrap.servers", args[0],
                    "group.id", line.split(" ")[0],
                    "max.partition.fetch.bytes", line.split(" ")[1],
                    "auto.offset.reset", "earliest",
                    "max.poll.records", "10000",
                    "receive.buffer.bytes", "-1"));
            String certificates = System.getenv("BENCH_CERTIFICATES");
            if (certificates != null) {
                settings.putAll(Map.of(
                        "security.protocol", "SSL",
                        "ssl.truststore.type", "PEM",
                        "ssl.truststore.location", certificates + "/ca.crt",
                        "ssl.keystore.type", "PEM",
                        "ssl.keystore.location", certificates + "/client.pem"));
            }
            String result;
            var bytes = new ByteBufferDeserializer();
            try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
                consumer.subscribe(List.of(args[1]));
                result = consume(consumer, Long.parseLong(args[2]));
            }
            System.out.println(result);
        }
    }

    private static String consume(KafkaConsumer<ByteBuffer, ByteBuffer> consumer, long count) {
        long sum = 0;
        long cpu = 0;
        long wall = 0;
        for (long left = count; left > 0; ) {
            var records = consumer.poll(Duration.ofSeconds(1));
            if (left == count) {
                cpu = Sampler.cpuNanos();
                wall = System.nanoTime();
            }
            for (var it : records) {
                sum += it.offset() + it.timestamp() + Sampler.touch(it.key()) + Sampler.touch(it.value());
            }
            left -= records.count();
        }
        return (Sampler.cpuNanos() - cpu) + " " + (System.nanoTime() - wall) + " " + Long.toUnsignedString(sum);
    }
}
