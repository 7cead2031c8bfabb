package bench.common;

import static bench.common.Digest.scramble;

import java.nio.charset.StandardCharsets;

/** A seeded sequence of events, in time order. It mirrors events.go. */
public final class Events {
    private static final int KEY_LETTERS = 12;
    private static final long START_MICROS = 1_600_000_000_000_000L;
    private static final long STEP_MICROS = 10;

    private final long seed;
    private final long keys;
    private final boolean skewed;
    private final String letters;

    public Events(Job job) {
        seed = job.seed();
        keys = job.number("keys");
        skewed = Boolean.parseBoolean(job.text("skewed"));
        byte[] random = new byte[(int) keys + KEY_LETTERS];
        for (int i = 0; i < random.length; i++) {
            random[i] = (byte) ('a' + Long.remainderUnsigned(scramble(~(long) i - (seed << 40)), 26));
        }
        letters = new String(random, StandardCharsets.US_ASCII);
    }

    public String key(long index) {
        long random = scramble(index + (seed << 40));
        int key = skewed && (random & 1) == 0 ? 0 : (int) ((random >>> 32) * keys >>> 32);
        return letters.substring(key, key + KEY_LETTERS);
    }

    public static long micros(long index) {
        return START_MICROS + index * STEP_MICROS;
    }
}
