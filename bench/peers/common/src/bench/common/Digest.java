package bench.common;

/** Stands for a set of output records, whatever their order. It mirrors digest.go. */
public final class Digest {
    private long count;
    private long sum;

    public void add(long checksum) {
        count++;
        sum += checksum;
    }

    public synchronized void merge(Digest other) {
        count += other.count;
        sum += other.sum;
    }

    synchronized String asJson() {
        return "{\"count\":" + count + ",\"sum\":" + Long.toUnsignedString(sum) + "}";
    }

    public static long scramble(long x) {
        x = (x ^ x >>> 31) * 0x9FB21C651E98DF25L;
        x = (x ^ x >>> 29) * 0xD6E8FEB86659FD93L;
        return x ^ x >>> 32;
    }

    /** Returns a checksum of a text and some numbers. The array does not outlive inlining. */
    public static long checksum(String text, long... numbers) {
        long sum = text.charAt(0) << 8 | text.charAt(text.length() - 1);
        for (long number : numbers) {
            sum = scramble(sum + (number << 16));
        }
        return sum;
    }
}
