package bench.common;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonFactoryBuilder;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.SerializableString;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.io.SerializedString;
import java.io.IOException;

/**
 * The records that travel as JSON. They are read and written with Jackson's streaming API, which
 * spares the peers the reflection of data binding.
 */
public final class Json {
    public static final JsonFactory FACTORY = new JsonFactoryBuilder()
            .enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER)
            .rootValueSeparator((String) null)
            .build();

    private static final SerializableString KEY = new SerializedString("key");
    private static final SerializableString MICROS = new SerializedString("micros");
    private static final SerializableString COUNT = new SerializedString("count");
    private static final SerializableString START = new SerializedString("start");

    private Json() {}

    /** A line of a web server's log. */
    public static final class Request {
        public String time;
        public String user;
        public String method;
        public String path;
        public int status;
        public int bytes;
        public double seconds;

        public boolean succeeded() {
            return status < 400;
        }

        /** Returns the next request, or null at the end of the input. */
        public static Request read(JsonParser in) throws IOException {
            if (in.nextToken() == null) {
                return null;
            }
            Request request = new Request();
            for (String name; (name = in.nextFieldName()) != null; ) {
                in.nextToken();
                switch (name) {
                    case "time" -> request.time = in.getText();
                    case "user" -> request.user = in.getText();
                    case "method" -> request.method = in.getText();
                    case "path" -> request.path = in.getText();
                    case "status" -> request.status = in.getIntValue();
                    case "bytes" -> request.bytes = in.getIntValue();
                    case "seconds" -> request.seconds = in.getDoubleValue();
                    default -> in.skipChildren();
                }
            }
            return request;
        }
    }

    /** One of {@link Events}. */
    public record Event(String key, long micros) {
        public static Event read(JsonParser in) throws IOException {
            String key = null;
            long micros = 0;
            in.nextToken();
            for (String name; (name = in.nextFieldName()) != null; ) {
                in.nextToken();
                switch (name) {
                    case "key" -> key = in.getText();
                    case "micros" -> micros = in.getLongValue();
                    default -> in.skipChildren();
                }
            }
            return new Event(key, micros);
        }

        public void write(JsonGenerator out) throws IOException {
            open(out, key);
            number(out, MICROS, micros);
            out.writeEndObject();
        }
    }

    /** How often a key has been seen so far. */
    public record Count(String key, long count) {
        public static Count read(JsonParser in) throws IOException {
            String key = null;
            long count = 0;
            in.nextToken();
            for (String name; (name = in.nextFieldName()) != null; ) {
                in.nextToken();
                switch (name) {
                    case "key" -> key = in.getText();
                    case "count" -> count = in.getLongValue();
                    default -> in.skipChildren();
                }
            }
            return new Count(key, count);
        }

        public void write(JsonGenerator out) throws IOException {
            open(out, key);
            number(out, COUNT, count);
            out.writeEndObject();
        }
    }

    /** How often a key was seen in one window. */
    public record WindowCount(String key, long startMicros, long count) {
        public void write(JsonGenerator out) throws IOException {
            open(out, key);
            number(out, START, startMicros);
            number(out, COUNT, count);
            out.writeEndObject();
        }
    }

    private static void open(JsonGenerator out, String key) throws IOException {
        out.writeStartObject();
        out.writeFieldName(KEY);
        out.writeString(key);
    }

    private static void number(JsonGenerator out, SerializableString name, long value) throws IOException {
        out.writeFieldName(name);
        out.writeNumber(value);
    }
}
