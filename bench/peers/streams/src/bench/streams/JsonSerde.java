package bench.streams;

import bench.common.Json;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serializer;

/** A serde that goes one way, as a source or a sink needs. */
record JsonSerde<T>(Serializer<T> serializer, Deserializer<T> deserializer) implements Serde<T> {
    interface Read<T> {
        T from(JsonParser in) throws IOException;
    }

    interface Write<T> {
        void to(T value, JsonGenerator out) throws IOException;
    }

    private record Buffer(ByteArrayOutputStream bytes, JsonGenerator generator) {}

    /** Stream threads share a topology's serdes, so each has a generator of its own to reuse. */
    private static final ThreadLocal<Buffer> BUFFERS = ThreadLocal.withInitial(() -> {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try {
            return new Buffer(bytes, Json.FACTORY.createGenerator(bytes));
        } catch (IOException e) {
            throw new SerializationException(e);
        }
    });

    static <T> Serde<T> reading(Read<T> read) {
        return new JsonSerde<>(null, (topic, data) -> {
            try (JsonParser in = Json.FACTORY.createParser(data)) {
                return read.from(in);
            } catch (IOException e) {
                throw new SerializationException(e);
            }
        });
    }

    static <T> Serde<T> writing(Write<T> write) {
        return new JsonSerde<>((topic, value) -> {
            Buffer buffer = BUFFERS.get();
            buffer.bytes.reset();
            try {
                write.to(value, buffer.generator);
                buffer.generator.flush();
            } catch (IOException e) {
                throw new SerializationException(e);
            }
            return buffer.bytes.toByteArray();
        }, null);
    }
}
