import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Java's producer as a client of the producing cases. Its records are made beforehand. */
final class ProduceBench {
    private static final List<ProducerRecord<byte[], byte[]>> RECORDS = new ArrayList<>();

    private ProduceBench() {}

    public static void main(String[] args) throws IOException, InterruptedException, ExecutionException {
        byte[] file = Files.readAllBytes(Path.of(args[2]));
        int size = Integer.parseInt(args[3]);
        for (int at = 0; at < file.length; at += size) {
            byte[] value = Arrays.copyOfRange(file, at, at + size);
            RECORDS.add(new ProducerRecord<>(args[1], Arrays.copyOf(value, 8), value));
        }
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            Map<String, Object> settings = Map.of(
                    "bootstrap.servers", args[0],
                    "compression.type", args[4],
                    "batch.size", words[1],
                    "buffer.memory", words[2],
                    "linger.ms", words[3],
                    "send.buffer.bytes", "-1");
            int count = Integer.parseInt(words[0]);
            long result;
            var bytes = new ByteArraySerializer();
            try (var producer = new KafkaProducer<>(settings, bytes, bytes)) {
                producer.send(RECORDS.get(0)).get();
                result = words[3].equals("0") ? latency(producer, count) : cost(producer, count);
            }
            System.out.println(result);
        }
    }

    private static long cost(Producer<byte[], byte[]> producer, int count) {
        long start = Sampler.cpuNanos();
        for (int i = 0; i < count; i++) {
            producer.send(RECORDS.get(i % RECORDS.size()));
        }
        producer.flush();
        return Sampler.cpuNanos() - start;
    }

    private static long latency(Producer<byte[], byte[]> producer, int count)
            throws InterruptedException, ExecutionException {
        long start = System.nanoTime();
        long[] times = new long[count];
        for (int i = 0; i < count; i++) {
            LockSupport.parkNanos(start + i * 1_000_000L - System.nanoTime());
            long sent = System.nanoTime();
            producer.send(RECORDS.get(i % RECORDS.size())).get();
            times[i] = System.nanoTime() - sent;
        }
        Arrays.sort(times);
        return times[count * 99 / 100];
    }
}
