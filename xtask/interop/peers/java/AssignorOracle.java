import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.GroupSubscription;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Subscription;
import org.apache.kafka.clients.consumer.internals.ConsumerProtocol;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.coordinator.group.api.assignor.PartitionAssignor;
import org.apache.kafka.coordinator.group.api.assignor.SubscribedTopicDescriber;
import org.apache.kafka.coordinator.group.api.assignor.SubscriptionType;
import org.apache.kafka.coordinator.group.modern.Assignment;
import org.apache.kafka.coordinator.group.modern.GroupSpecImpl;
import org.apache.kafka.coordinator.group.modern.MemberSubscriptionAndAssignmentImpl;

/** Runs one of Kafka's assignors on the group in each line of JSON, and answers with a line. */
public final class AssignorOracle {
    private AssignorOracle() {}

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        var json = new ObjectMapper();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            JsonNode group = json.readTree(line);
            Object assignor =
                    Class.forName(group.get("class").asText()).getConstructor().newInstance();
            Object answer;
            try {
                answer = assignor instanceof ConsumerPartitionAssignor client
                        ? lead(client, group)
                        : coordinate((PartitionAssignor) assignor, group);
            } catch (RuntimeException error) {
                answer = Map.of("error", error.toString());
            }
            System.out.println(json.writeValueAsString(answer));
        }
    }

    /** From each member's subscription blob to its assignment blob. */
    private static List<List<Integer>> lead(ConsumerPartitionAssignor assignor, JsonNode group) {
        List<Node> brokers = new ArrayList<>();
        for (JsonNode rack : group.get("racks")) {
            brokers.add(new Node(brokers.size(), "localhost", 9092, rack.asText()));
        }
        List<PartitionInfo> partitions = new ArrayList<>();
        for (JsonNode topic : group.get("topics")) {
            int number = 0;
            for (JsonNode mask : topic.get("replicas")) {
                Node[] replicas = brokers.stream()
                        .filter(broker -> (mask.asLong() >> broker.id() & 1) != 0)
                        .toArray(Node[]::new);
                String name = topic.get("name").asText();
                partitions.add(new PartitionInfo(name, number++, null, replicas, replicas));
            }
        }
        Map<String, Subscription> members = new LinkedHashMap<>();
        for (JsonNode member : group.get("members")) {
            var blob = ByteBuffer.allocate(member.get("subscription").size());
            member.get("subscription").forEach(value -> blob.put((byte) value.asInt()));
            Subscription subscription = ConsumerProtocol.deserializeSubscription(blob.flip());
            subscription.setGroupInstanceId(instanceId(member));
            members.put(member.get("id").asText(), subscription);
        }

        var cluster = new Cluster("cluster", brokers, partitions, Set.of(), Set.of());
        var assigned = assignor.assign(cluster, new GroupSubscription(members)).groupAssignment();
        List<List<Integer>> blobs = new ArrayList<>();
        for (String id : members.keySet()) {
            List<Integer> blob = new ArrayList<>();
            for (byte value : Utils.toArray(ConsumerProtocol.serializeAssignment(assigned.get(id)))) {
                blob.add(Byte.toUnsignedInt(value));
            }
            blobs.add(blob);
        }
        return blobs;
    }

    /** From each member's topics and last target to its new target, as [topic, partition]. */
    private static List<List<long[]>> coordinate(PartitionAssignor assignor, JsonNode group) {
        Map<String, MemberSubscriptionAndAssignmentImpl> members = new LinkedHashMap<>();
        Map<Uuid, Map<Integer, String>> owners = new HashMap<>();
        Set<Set<Uuid>> subscriptions = new HashSet<>();
        for (JsonNode member : group.get("members")) {
            String id = member.get("id").asText();
            Set<Uuid> topics = new HashSet<>();
            member.get("topics").forEach(topic -> topics.add(topicId(topic)));
            subscriptions.add(topics);
            Map<Uuid, Set<Integer>> owned = new HashMap<>();
            for (JsonNode pair : member.get("owned")) {
                Uuid topic = topicId(pair.get(0));
                owned.computeIfAbsent(topic, key -> new HashSet<>()).add(pair.get(1).asInt());
                owners.computeIfAbsent(topic, key -> new HashMap<>()).put(pair.get(1).asInt(), id);
            }
            members.put(id, new MemberSubscriptionAndAssignmentImpl(
                    Optional.empty(), instanceId(member), topics, new Assignment(owned)));
        }

        var type = subscriptions.size() > 1
                ? SubscriptionType.HETEROGENEOUS
                : SubscriptionType.HOMOGENEOUS;
        var spec = new GroupSpecImpl(members, type, owners);
        var assigned = assignor.assign(spec, new Topics(group.get("topics"))).members();
        List<List<long[]>> targets = new ArrayList<>();
        for (String id : members.keySet()) {
            List<long[]> target = new ArrayList<>();
            if (assigned.containsKey(id)) {
                assigned.get(id).partitions().forEach((topic, numbers) -> numbers.forEach(
                        number -> target.add(new long[] {topic.getLeastSignificantBits(), number})));
            }
            targets.add(target);
        }
        return targets;
    }

    private static Optional<String> instanceId(JsonNode member) {
        return Optional.ofNullable(member.get("instance_id").textValue());
    }

    private static Uuid topicId(JsonNode index) {
        return new Uuid(1, index.asLong());
    }

    private record Topics(JsonNode topics) implements SubscribedTopicDescriber {
        @Override
        public int numPartitions(Uuid topic) {
            return topics.get((int) topic.getLeastSignificantBits()).get("replicas").size();
        }

        @Override
        public Set<String> racksForPartition(Uuid topic, int partition) {
            return Set.of();
        }
    }
}
