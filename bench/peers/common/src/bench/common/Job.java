package bench.common;

import java.io.Serializable;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** What the harness asks for, as arguments of the form name=value. */
public record Job(Map<String, String> arguments) implements Serializable {
    private static final String SETTING = "set.";

    public static Job parse(String[] args) {
        Map<String, String> arguments = new HashMap<>();
        for (String arg : args) {
            String[] parts = arg.split("=", 2);
            arguments.put(parts[0], parts[1]);
        }
        return new Job(arguments);
    }

    public String text(String name) {
        String value = arguments.get(name);
        if (value == null) {
            throw new IllegalArgumentException("the argument " + name + " is missing");
        }
        return value;
    }

    public int number(String name) {
        return Integer.parseInt(text(name));
    }

    public long seed() {
        return Long.parseUnsignedLong(text("seed"));
    }

    public Path dir() {
        return Path.of(text("dir"));
    }

    /** Returns the engine's settings that are to replace those chosen here. */
    public Map<String, String> settings() {
        Map<String, String> settings = new HashMap<>();
        arguments.forEach((name, value) -> {
            if (name.startsWith(SETTING)) {
                settings.put(name.substring(SETTING.length()), value);
            }
        });
        return settings;
    }

    /** Returns the same job on the warm-up's input, in a folder of its own. */
    public Job warmUp() {
        Map<String, String> smaller = new HashMap<>(arguments);
        smaller.put("records", text("warm_up"));
        smaller.put("input", text("warm_up_input"));
        smaller.put("dir", dir().resolve("warm-up").toString());
        return new Job(smaller);
    }
}
