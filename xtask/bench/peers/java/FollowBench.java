import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.RangeAssignor;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/** Java's consumer as a client of the cases with live traffic. */
final class FollowBench {
    private static final List<long[]> ARRIVALS = new ArrayList<>();
    private static volatile boolean leaving;

    private FollowBench() {}

    public static void main(String[] args) throws IOException, InterruptedException {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            System.exit(1);
        });
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            var settings = settings(args[0], line.split(" ")[0], line.split(" ")[1]);
            var follower = new Thread(() -> follow(settings, args[1]));
            leaving = false;
            follower.start();
            do {
                answer();
            } while ("take".equals(input.readLine()));
            leaving = true;
            follower.join();
            answer();
        }
    }

    private static void answer() {
        var line = new StringBuilder();
        synchronized (ARRIVALS) {
            for (long[] arrival : ARRIVALS) {
                for (long number : arrival) {
                    line.append(number).append(' ');
                }
            }
            ARRIVALS.clear();
        }
        System.out.println(line);
    }

    private static Map<String, Object> settings(String servers, String group, String protocol) {
        var settings = new HashMap<String, Object>(Map.of(
                "bootstrap.servers", servers,
                "group.id", group,
                "auto.offset.reset", "earliest",
                "max.poll.records", "10000",
                "receive.buffer.bytes", "-1"));
        if (protocol.equals("consumer")) {
            settings.put("group.protocol", protocol);
        } else if (!protocol.equals("default")) {
            var assignor = protocol.equals("range") ? RangeAssignor.class : CooperativeStickyAssignor.class;
            settings.put("partition.assignment.strategy", assignor.getName());
            settings.put("heartbeat.interval.ms", "100");
            settings.put("session.timeout.ms", "6000");
        }
        return settings;
    }

    private static void follow(Map<String, Object> settings, String topic) {
        var bytes = new ByteBufferDeserializer();
        try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
            consumer.subscribe(List.of(topic));
            while (!leaving) {
                for (var it : consumer.poll(Duration.ofSeconds(1))) {
                    var now = Instant.now();
                    long nanos = now.getEpochSecond() * 1_000_000_000L + now.getNano();
                    long sum = it.offset() + it.timestamp() + Sampler.touch(it.key()) + Sampler.touch(it.value());
                    synchronized (ARRIVALS) {
                        ARRIVALS.add(new long[] {it.partition(), it.offset(), nanos, sum});
                    }
                }
            }
        }
    }
}
