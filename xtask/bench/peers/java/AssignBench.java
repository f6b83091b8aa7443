import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.LongSupplier;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.GroupSubscription;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Subscription;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.RangeAssignor;
import org.apache.kafka.clients.consumer.internals.ConsumerProtocol;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.coordinator.group.api.assignor.SubscribedTopicDescriber;
import org.apache.kafka.coordinator.group.api.assignor.SubscriptionType;
import org.apache.kafka.coordinator.group.assignor.UniformAssignor;
import org.apache.kafka.coordinator.group.modern.Assignment;
import org.apache.kafka.coordinator.group.modern.GroupSpecImpl;
import org.apache.kafka.coordinator.group.modern.MemberSubscriptionAndAssignmentImpl;

/** Runs the named assignor on the group in a file. */
final class AssignBench {
    /** Written for every blob, so that the compiler can drop none. */
    private static volatile ByteBuffer lastBlob;

    private AssignBench() {}

    public static void main(String[] args) throws IOException {
        var file = ByteBuffer.wrap(Files.readAllBytes(Path.of(args[1])));
        int partitions = file.getInt();
        int topicCount = file.getInt();
        int memberCount = file.getInt();
        List<String> topics = new ArrayList<>();
        while (topics.size() < topicCount) {
            topics.add(new String(next(file), StandardCharsets.UTF_8));
        }
        Map<String, byte[]> members = new HashMap<>();
        while (members.size() < memberCount) {
            members.put(new String(next(file), StandardCharsets.UTF_8), next(file));
        }
        Sampler.serve(switch (args[0]) {
            case "uniform" -> uniform(topicCount, partitions, members.keySet());
            case "range" -> classic(new RangeAssignor(), topics, partitions, members);
            default -> classic(new CooperativeStickyAssignor(), topics, partitions, members);
        });
    }

    private static byte[] next(ByteBuffer file) {
        byte[] bytes = new byte[file.getInt()];
        file.get(bytes);
        return bytes;
    }

    private static LongSupplier classic(
            ConsumerPartitionAssignor assignor, List<String> topics, int count, Map<String, byte[]> members) {
        Node[] nodes = {new Node(0, "localhost", 9092)};
        List<PartitionInfo> partitions = new ArrayList<>();
        for (String topic : topics) {
            for (int index = 0; index < count; index++) {
                partitions.add(new PartitionInfo(topic, index, nodes[0], nodes, nodes));
            }
        }
        var cluster = new Cluster("cluster", List.of(nodes), partitions, Set.of(), Set.of());
        return () -> {
            Map<String, Subscription> group = new HashMap<>();
            members.forEach((id, blob) ->
                    group.put(id, ConsumerProtocol.deserializeSubscription(ByteBuffer.wrap(blob))));
            long assigned = 0;
            for (var share : assignor.assign(cluster, new GroupSubscription(group)).groupAssignment().values()) {
                lastBlob = ConsumerProtocol.serializeAssignment(share);
                assigned += share.partitions().size();
            }
            return assigned;
        };
    }

    private static LongSupplier uniform(int topicCount, int partitions, Set<String> ids) {
        Set<Uuid> topics = new HashSet<>();
        while (topics.size() < topicCount) {
            topics.add(Uuid.randomUuid());
        }
        Map<String, MemberSubscriptionAndAssignmentImpl> members = new HashMap<>();
        for (String id : ids) {
            members.put(id, new MemberSubscriptionAndAssignmentImpl(
                    Optional.empty(), Optional.empty(), topics, Assignment.EMPTY));
        }
        var spec = new GroupSpecImpl(members, SubscriptionType.HOMOGENEOUS, Map.of());
        return () -> {
            long assigned = 0;
            for (var share : new UniformAssignor().assign(spec, new Sizes(partitions)).members().values()) {
                for (var numbers : share.partitions().values()) {
                    assigned += numbers.size();
                }
            }
            return assigned;
        };
    }

    private record Sizes(int partitions) implements SubscribedTopicDescriber {
        @Override
        public int numPartitions(Uuid topic) {
            return partitions;
        }

        @Override
        public Set<String> racksForPartition(Uuid topic, int partition) {
            return Set.of();
        }
    }
}
