import com.fasterxml.jackson.databind.JsonNode;
import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import org.apache.kafka.common.message.ApiMessageType;
import org.apache.kafka.common.message.RequestHeaderData;
import org.apache.kafka.common.message.ResponseHeaderData;
import org.apache.kafka.common.protocol.ApiMessage;
import org.apache.kafka.common.protocol.ByteBufferAccessor;
import org.apache.kafka.common.protocol.ObjectSerializationCache;

/**
 * Answers questions about messages with Kafka's own classes, a line for a line.
 *
 * <p>{@code apis} gives {@code key:oldest:newest} for each API. The other questions are {@code
 * KIND ID VERSION OTHER HOW INPUT}. KIND is {@code request} or {@code response} with an API key as
 * ID, or {@code record} with a class name. HOW is {@code random} or {@code small} with a seed as
 * INPUT, or {@code read} with header and body in hex. The answer is the header and body as Java
 * writes them, the body in version OTHER or {@code refused}, and the body as JSON.
 */
final class MessageOracle {
    private static final HexFormat HEX = HexFormat.of();

    private MessageOracle() {}

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var out = new PrintStream(new BufferedOutputStream(System.out), false, StandardCharsets.UTF_8);
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            try {
                out.println(line.equals("apis") ? apis() : answer(line.split(" ", -1)));
            } catch (RuntimeException e) {
                out.println("failed " + e.toString().replace('\n', ' '));
            }
        }
        out.flush();
    }

    private static String apis() {
        var text = new StringBuilder();
        for (ApiMessageType api : ApiMessageType.values()) {
            text.append(api.apiKey()).append(':').append(api.lowestSupportedVersion());
            text.append(':').append(api.highestSupportedVersion(true)).append(' ');
        }
        return text.toString().trim();
    }

    private static String answer(String[] words) throws ReflectiveOperationException {
        short version = Short.parseShort(words[2]);
        ApiMessage header = null;
        short headerVersion = 0;
        ApiMessage body;
        if (words[0].equals("record")) {
            var type = Class.forName("org.apache.kafka.coordinator.group.generated." + words[1]);
            body = (ApiMessage) type.getConstructor().newInstance();
        } else {
            var api = ApiMessageType.fromApiKey(Short.parseShort(words[1]));
            boolean request = words[0].equals("request");
            body = request ? api.newRequest() : api.newResponse();
            header = request ? new RequestHeaderData() : new ResponseHeaderData();
            headerVersion = request ? api.requestHeaderVersion(version) : api.responseHeaderVersion(version);
        }

        if (words[4].equals("read")) {
            var input = new CopyingAccessor(ByteBuffer.wrap(HEX.parseHex(words[5])));
            if (header != null) {
                header.read(input, headerVersion);
            }
            body.read(input, version);
        } else {
            var filler = new MessageFiller(Long.parseLong(words[5]), words[4].equals("small"));
            if (header != null) {
                filler.fill(header, headerVersion);
            }
            if (header instanceof RequestHeaderData request) {
                request.setRequestApiKey(body.apiKey()).setRequestApiVersion(version);
            }
            filler.fill(body, version);
        }

        String frame = (header == null ? "" : hex(header, headerVersion)) + hex(body, version);
        return frame + " " + transcode(body, Short.parseShort(words[3])) + " " + json(body, version);
    }

    private static String transcode(ApiMessage message, short version) {
        try {
            return hex(message, version);
        } catch (RuntimeException e) {
            return "refused";
        }
    }

    private static String hex(ApiMessage message, short version) {
        var cache = new ObjectSerializationCache();
        var buffer = ByteBuffer.allocate(message.size(cache, version));
        message.write(new ByteBufferAccessor(buffer), cache, version);
        return HEX.formatHex(buffer.array());
    }

    /** The converter shows only the size of record batches, whose bytes it would get wrong. */
    private static JsonNode json(ApiMessage message, short version) throws ReflectiveOperationException {
        var converter = Class.forName(message.getClass().getName() + "JsonConverter");
        var write = converter.getMethod("write", message.getClass(), short.class, boolean.class);
        return (JsonNode) write.invoke(null, message, version, false);
    }

    /** The JSON converters print a buffer's whole backing array, so each field needs its own. */
    private static final class CopyingAccessor extends ByteBufferAccessor {
        CopyingAccessor(ByteBuffer buffer) {
            super(buffer);
        }

        @Override
        public ByteBuffer readByteBuffer(int length) {
            return ByteBuffer.wrap(readArray(length));
        }
    }
}
