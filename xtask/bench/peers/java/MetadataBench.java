import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.kafka.common.message.MetadataResponseData;
import org.apache.kafka.common.protocol.ByteBufferAccessor;

/** Reads and walks the Metadata v12 response in a file. */
final class MetadataBench {
    private MetadataBench() {}

    public static void main(String[] args) throws IOException {
        byte[] body = Files.readAllBytes(Path.of(args[0]));
        Sampler.serve(() -> walk(body));
    }

    private static long walk(byte[] body) {
        long sum = 0;
        var response = new MetadataResponseData(new ByteBufferAccessor(ByteBuffer.wrap(body)), (short) 12);
        for (var topic : response.topics()) {
            sum += topic.name().length() + (topic.topicId().getMostSignificantBits() >>> 56);
            for (var p : topic.partitions()) {
                sum += p.errorCode() + p.partitionIndex() + p.leaderId() + p.leaderEpoch();
                sum += total(p.replicaNodes()) + total(p.isrNodes()) + total(p.offlineReplicas());
            }
        }
        return sum;
    }

    private static int total(List<Integer> nodes) {
        int sum = 0;
        for (int node : nodes) {
            sum += node;
        }
        return sum;
    }
}
