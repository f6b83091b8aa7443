import java.lang.reflect.ParameterizedType;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.protocol.ByteBufferAccessor;
import org.apache.kafka.common.protocol.Message;
import org.apache.kafka.common.protocol.types.BoundField;
import org.apache.kafka.common.protocol.types.Field;
import org.apache.kafka.common.protocol.types.RawTaggedField;
import org.apache.kafka.common.protocol.types.Schema;
import org.apache.kafka.common.protocol.types.TaggedFields;
import org.apache.kafka.common.protocol.types.Type;

/** Gives the fields of Kafka's message classes random values, guided by the classes' own schemas. */
final class MessageFiller {
    private static final String[] LETTERS = {"a", "Z", "-", "7", " ", "\"", "\0", "\u00e9", "\ud83d\ude00"};

    private final Random random;
    /** Every field set, nothing null and each list of one: the most coverage in the fewest bytes. */
    private final boolean small;
    private boolean hadLongList;

    MessageFiller(long seed, boolean small) {
        this.random = new Random(seed);
        this.small = small;
    }

    void fill(Message message, short version) throws ReflectiveOperationException {
        Schema[] schemas = (Schema[]) message.getClass().getField("SCHEMAS").get(null);
        for (BoundField field : schemas[version].fields()) {
            if (field.def.type instanceof TaggedFields tagged) {
                for (Field known : knownTags(tagged)) {
                    if (small || random.nextBoolean()) {
                        set(message, known, version);
                    }
                }
                for (int tag = 100; random.nextInt(12) == 0; tag += 1 + random.nextInt(50)) {
                    message.unknownTaggedFields().add(new RawTaggedField(tag, bytes()));
                }
            } else if (small || random.nextInt(6) > 0) {
                set(message, field.def, version);
            } else if (member(message, field.def).get(message) == null && !field.def.type.isNullable()) {
                set(message, field.def, version);
            }
        }
    }

    /** Kafka 3.9 has no getter for these. */
    private static List<Field> knownTags(TaggedFields tagged) throws ReflectiveOperationException {
        var member = TaggedFields.class.getDeclaredField("fields");
        member.setAccessible(true);
        return ((Map<?, ?>) member.get(tagged)).values().stream().map(Field.class::cast).toList();
    }

    private void set(Message message, Field field, short version) throws ReflectiveOperationException {
        var member = member(message, field);
        boolean isNull = field.type.isNullable() && !small && random.nextInt(4) == 0;
        member.set(message, isNull ? null : value(member.getGenericType(), field.type, version));
    }

    private static java.lang.reflect.Field member(Message message, Field field) throws NoSuchFieldException {
        for (var member : message.getClass().getDeclaredFields()) {
            if (member.getName().equalsIgnoreCase(field.name.replace("_", ""))) {
                member.setAccessible(true);
                return member;
            }
        }
        throw new NoSuchFieldException(field.name);
    }

    private Object value(java.lang.reflect.Type generic, Type type, short version)
            throws ReflectiveOperationException {
        if (generic instanceof ParameterizedType list) {
            return elements(new ArrayList<>(), list, type, version);
        }
        Class<?> java = (Class<?>) generic;
        if (Collection.class.isAssignableFrom(java)) {
            @SuppressWarnings("unchecked")
            var keyed = (Collection<Object>) java.getConstructor().newInstance();
            return elements(keyed, (ParameterizedType) java.getGenericSuperclass(), type, version);
        }
        if (Message.class.isAssignableFrom(java)) {
            var nested = (Message) java.getConstructor().newInstance();
            fill(nested, version);
            return nested;
        }
        long number = small || random.nextBoolean() ? random.nextLong() : random.nextInt(3) - 1;
        return switch (java.getSimpleName()) {
            case "boolean" -> random.nextBoolean();
            case "byte", "Byte" -> (byte) number;
            case "short", "Short" -> (short) number;
            case "int", "Integer" -> type == Type.UINT16 ? (int) number & 0xffff : (int) number;
            case "long", "Long" -> number;
            case "double" -> Double.longBitsToDouble(number);
            case "Uuid" -> new Uuid(number, number * 31);
            case "String" -> text();
            case "byte[]" -> bytes();
            case "ByteBuffer" -> ByteBuffer.wrap(bytes());
            case "BaseRecords" -> records();
            default -> throw new IllegalArgumentException("no values for " + java);
        };
    }

    private Collection<Object> elements(Collection<Object> into, ParameterizedType list, Type type, short version)
            throws ReflectiveOperationException {
        int count = size(3);
        if (count > 3 && hadLongList) {
            count = 1;
        }
        hadLongList |= count > 3;
        for (int i = 0; i < count; i++) {
            into.add(value(list.getActualTypeArguments()[0], type.arrayElementType().orElseThrow(), version));
        }
        return into;
    }

    /** Usually small; now and then about where a compact length takes a second byte. */
    private int size(int usual) {
        if (small) {
            return 1;
        }
        return random.nextInt(64) == 0 ? 125 + random.nextInt(6) : random.nextInt(usual + 1);
    }

    private String text() {
        List<String> letters = new ArrayList<>();
        for (int i = size(12); i > 0; i--) {
            letters.add(LETTERS[random.nextInt(LETTERS.length)]);
        }
        return String.join("", letters);
    }

    private byte[] bytes() {
        byte[] bytes = new byte[size(20)];
        random.nextBytes(bytes);
        return bytes;
    }

    /** The record classes are in different packages in 3.9 and 4.4, so they go unnamed. */
    private Object records() {
        byte[] bytes = bytes();
        return new ByteBufferAccessor(ByteBuffer.wrap(bytes)).readRecords(bytes.length);
    }
}
