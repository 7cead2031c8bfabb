package bench.flink;

import static bench.common.Digest.scramble;

/** The events of an auction site. It mirrors nexmark/events.go, which explains them. */
public final class Nexmark {
    /** Exactly one of the three is set. */
    public static final class Event {
        public long millis;
        public Person person;
        public Auction auction;
        public Bid bid;
    }

    public static final class Person {
        public long id;
        public String name;
        public String city;
        public String state;
        public String profile;
    }

    public static final class Auction {
        public long id;
        public long seller;
        public long category;
        public long reserve;
        public String item;
        public String description;
    }

    public static final class Bid {
        public long auction;
        public long bidder;
        public long price;
        public long millis;
        public String note;
    }

    private static final int ROUND_EVENTS = 50;
    private static final int ROUND_AUCTIONS = 3;
    private static final int ACTIVE_PEOPLE = 1000;
    private static final int ACTIVE_AUCTIONS = 100;
    private static final int HOT_SPELL = 100;
    private static final long START_MILLIS = 1_600_000_000_000L;
    private static final int EVENTS_PER_MILLI = 4;
    private static final int TEXTS = 256;
    private static final String[] STATES = {"CA", "ID", "MT", "NV", "OR", "UT"};

    private final long seed;
    private final String[] words;
    private final String[] notes;
    private final String[] profiles;
    private final String[] descriptions;

    Nexmark(long seed) {
        this.seed = seed;
        words = texts(12);
        notes = texts(68);
        profiles = texts(160);
        descriptions = texts(450);
    }

    private String[] texts(int length) {
        String[] texts = new String[TEXTS];
        char[] letters = new char[length];
        for (int i = 0; i < TEXTS; i++) {
            for (int j = 0; j < length; j++) {
                letters[j] = (char) ('a' + below(26, scramble(~(long) (length << 20 | i << 10 | j) - (seed << 40))));
            }
            texts[i] = new String(letters);
        }
        return texts;
    }

    Event at(long index) {
        long round = index / ROUND_EVENTS;
        long place = index % ROUND_EVENTS;
        long a = scramble(index + (seed << 40));
        long b = scramble(a);
        long c = scramble(b);
        Event event = new Event();
        event.millis = START_MILLIS + index / EVENTS_PER_MILLI;
        if (place == 0) {
            Person person = event.person = new Person();
            person.id = round;
            person.name = text(words, a);
            person.city = text(words, b);
            person.state = STATES[(int) below(STATES.length, a)];
            person.profile = text(profiles, c);
        } else if (place <= ROUND_AUCTIONS) {
            Auction auction = event.auction = new Auction();
            auction.id = round * ROUND_AUCTIONS + place - 1;
            auction.seller = choose(round, ACTIVE_PEOPLE, 3, a);
            auction.category = 10 + below(5, b);
            auction.reserve = price(c);
            auction.item = text(words, b);
            auction.description = text(descriptions, c);
        } else {
            Bid bid = event.bid = new Bid();
            bid.auction = choose((round + 1) * ROUND_AUCTIONS - 1, ACTIVE_AUCTIONS, 2, a);
            bid.bidder = choose(round, ACTIVE_PEOPLE, 3, b);
            bid.price = price(c);
            bid.millis = event.millis;
            bid.note = text(notes, c);
        }
        return event;
    }

    private static long choose(long newest, long active, long hotQuarters, long random) {
        if ((random & 3) < hotQuarters) {
            return newest - newest % HOT_SPELL;
        }
        return newest - below(Math.min(active, newest + 1), random);
    }

    private static long below(long limit, long random) {
        return (random >>> 32) * limit >>> 32;
    }

    private static long price(long random) {
        return 100 + below(1_000_000, random);
    }

    private static String text(String[] texts, long random) {
        return texts[(int) random & TEXTS - 1];
    }
}
