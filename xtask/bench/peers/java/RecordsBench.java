import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.common.utils.internals.BufferSupplier;

/** Reads the batches in a file as Java's consumer does, or builds them again as its producer does. */
final class RecordsBench {
    private record Input(long offset, long timestamp, byte[] key, byte[] value) {}

    private RecordsBench() {}

    /** Takes "decode" or "encode", the file, and optionally a codec to compress the file with first. */
    public static void main(String[] args) throws IOException {
        Path file = Path.of(args[1]);
        if (args.length > 2) {
            ByteBuffer out = ByteBuffer.allocate(2 * (int) Files.size(file));
            encode(inputs(Files.readAllBytes(file)), Compression.of(args[2]).build(), out);
            Files.write(file, Utils.toArray(out.flip()));
        }
        byte[] bytes = Files.readAllBytes(file);
        if (args[0].equals("decode")) {
            BufferSupplier buffers = BufferSupplier.create();
            Sampler.serve(() -> decode(bytes, buffers));
        } else {
            List<List<Input>> batches = inputs(bytes);
            ByteBuffer out = ByteBuffer.allocate(2 * bytes.length);
            Sampler.serve(() -> encode(batches, Compression.NONE, out));
        }
    }

    private static long decode(byte[] bytes, BufferSupplier buffers) {
        long sum = 0;
        for (var batch : MemoryRecords.readableRecords(ByteBuffer.wrap(bytes)).batches()) {
            batch.ensureValid();
            try (var records = batch.streamingIterator(buffers)) {
                while (records.hasNext()) {
                    var record = records.next();
                    sum += record.offset() + record.timestamp() + record.headers().length;
                    sum += touch(record.key()) + touch(record.value());
                }
            }
        }
        return sum;
    }

    private static long touch(ByteBuffer field) {
        return field.remaining() + Byte.toUnsignedInt(field.get(field.position()));
    }

    private static List<List<Input>> inputs(byte[] bytes) {
        List<List<Input>> batches = new ArrayList<>();
        for (var batch : MemoryRecords.readableRecords(ByteBuffer.wrap(bytes)).batches()) {
            List<Input> inputs = new ArrayList<>();
            for (var record : batch) {
                byte[] key = Utils.toArray(record.key());
                byte[] value = Utils.toArray(record.value());
                inputs.add(new Input(record.offset(), record.timestamp(), key, value));
            }
            batches.add(inputs);
        }
        return batches;
    }

    private static long encode(List<List<Input>> batches, Compression compression, ByteBuffer out) {
        long sum = 0;
        out.clear();
        for (List<Input> batch : batches) {
            int start = out.position();
            long offset = batch.get(0).offset();
            var builder = MemoryRecords.builder(out, compression, TimestampType.CREATE_TIME, offset);
            for (Input input : batch) {
                builder.append(input.timestamp(), input.key(), input.value());
            }
            builder.close();
            sum += out.getInt(start + 8) + Integer.toUnsignedLong(out.getInt(start + 17));
        }
        return sum;
    }
}
