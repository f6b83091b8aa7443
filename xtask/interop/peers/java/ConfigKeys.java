import java.util.List;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.config.ConfigDef;

/** Prints each key of the three clients as `name=default`. A key without a default gets none. */
public final class ConfigKeys {
    public static void main(String[] args) {
        for (ConfigDef client : List.of(
                ProducerConfig.configDef(), ConsumerConfig.configDef(), AdminClientConfig.configDef())) {
            for (ConfigDef.ConfigKey key : client.configKeys().values()) {
                Object value = key.hasDefault() ? key.defaultValue : null;
                String text = value == null ? "" : ConfigDef.convertToString(value, key.type);
                System.out.println(key.name + "=" + text);
            }
        }
    }
}
