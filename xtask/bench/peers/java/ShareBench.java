import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/** Java's share consumer as a client of the share group's case. */
final class ShareBench {
    private ShareBench() {}

    public static void main(String[] args) throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String group = input.readLine(); group != null; group = input.readLine()) {
            Map<String, Object> settings = Map.of(
                    "bootstrap.servers", args[0],
                    "group.id", group,
                    "share.acquire.mode", "record_limit",
                    "max.poll.records", args[3],
                    "receive.buffer.bytes", "-1");
            String result;
            var bytes = new ByteBufferDeserializer();
            try (var consumer = new KafkaShareConsumer<>(settings, bytes, bytes)) {
                consumer.subscribe(List.of(args[1]));
                result = consume(consumer, Long.parseLong(args[2]));
            }
            System.out.println(result);
        }
    }

    /** Each poll accepts the records of the one before it, and the commit those of the last. */
    private static String consume(KafkaShareConsumer<ByteBuffer, ByteBuffer> consumer, long count) {
        long sum = 0;
        long cpu = 0;
        for (long left = count; left > 0; ) {
            var records = consumer.poll(Duration.ofSeconds(1));
            if (left == count) {
                cpu = Sampler.cpuNanos();
            }
            for (var it : records) {
                sum += it.offset() + it.timestamp() + Sampler.touch(it.key()) + Sampler.touch(it.value());
            }
            left -= records.count();
        }
        consumer.commitSync();
        return (Sampler.cpuNanos() - cpu) + " " + Long.toUnsignedString(sum);
    }
}
