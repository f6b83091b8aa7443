import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.function.LongSupplier;

/** Answers each number on standard input with the time of so many operations and a checksum. */
final class Sampler {
    /** Written after every operation, so that the compiler can drop none. */
    private static volatile long checksum;

    /** Counted in CPU time, so that a loaded machine does not cut it short. */
    private static final long WARM_UP_NANOS = 2_000_000_000L;

    private Sampler() {}

    static void serve(LongSupplier operation) throws IOException {
        var threads = ManagementFactory.getThreadMXBean();
        long warm = threads.getCurrentThreadCpuTime() + WARM_UP_NANOS;
        while (threads.getCurrentThreadCpuTime() < warm) {
            checksum = operation.getAsLong();
        }
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            long repeats = Long.parseLong(line);
            long start = System.nanoTime();
            for (long i = 0; i < repeats; i++) {
                checksum = operation.getAsLong();
            }
            long nanos = System.nanoTime() - start;
            System.out.println(nanos + " " + Long.toUnsignedString(checksum));
        }
    }

    /** What a consumer adds to its checksum for a key or a value. */
    static long touch(ByteBuffer field) {
        return field.remaining() + Byte.toUnsignedInt(field.get(field.position()));
    }

    /** The CPU time of this process so far. */
    static long cpuNanos() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
    }
}
