import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.AlterConfigPolicy;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Limits like a managed service's, for topics whose names start with "managed". */
public class ManagedPolicy implements CreateTopicPolicy, AlterConfigPolicy {
    public void validate(CreateTopicPolicy.RequestMetadata request) {
        check(request.topic(), request.configs());
    }

    public void validate(AlterConfigPolicy.RequestMetadata request) {
        check(request.resource().name(), request.configs());
    }

    private void check(String topic, Map<String, String> settings) {
        if (!topic.startsWith("managed")) {
            return;
        }
        if (settings.containsKey("delete.retention.ms") || settings.containsKey("min.insync.replicas")) {
            throw new PolicyViolationException("That setting is fixed.");
        }
        if (Long.parseLong(settings.getOrDefault("max.message.bytes", "0")) > 8 << 20) {
            throw new PolicyViolationException("Messages are limited to 8 MiB.");
        }
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
