package bench.flink;

import static bench.common.Digest.checksum;

import bench.common.Job;
import bench.flink.Nexmark.Bid;
import bench.flink.Nexmark.Event;
import java.time.Duration;
import java.util.Arrays;
import java.util.Set;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.co.RichCoFlatMapFunction;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** Workload E. Each query shuffles only the fields that it needs, and aggregates as records arrive. */
final class Queries {
    private static final Duration WINDOW = Duration.ofSeconds(10);
    private static final Duration SLIDE = Duration.ofSeconds(2);
    private static final Set<String> LOCAL_STATES = Set.of("OR", "ID", "CA");

    /** A person's ID, name, city and state. */
    private static final TypeInformation<Tuple4<Long, String, String, String>> SELLER =
            Types.TUPLE(Types.LONG, Types.STRING, Types.STRING, Types.STRING);

    /** An auction, the end of a window, and its bids in that. */
    private static final TypeInformation<Tuple3<Long, Long, Long>> HOT_AUCTION =
            Types.TUPLE(Types.LONG, Types.LONG, Types.LONG);

    private Queries() {}

    static void add(String name, StreamExecutionEnvironment env, Job job) {
        var events = Generated.stream(env, job, Types.POJO(Event.class), () -> new Nexmark(job.seed())::at);
        switch (name) {
            case "q1" -> convertedBids(events);
            case "q3" -> localOffers(events);
            case "q5" -> hotAuctions(timed(events));
            case "q8" -> newSellers(timed(events));
            case "q11" -> bidderSessions(timed(events));
            default -> throw new IllegalArgumentException("there is no job called " + name);
        }
    }

    private static DataStream<Event> timed(DataStream<Event> events) {
        return Generated.timed(events, Duration.ofSeconds(4), (event, previous) -> event.millis);
    }

    private static DataStream<Event> bids(DataStream<Event> events) {
        return events.filter(event -> event.bid != null);
    }

    private static void convertedBids(DataStream<Event> events) {
        DataStream<Bid> converted = bids(events).map(event -> {
            event.bid.price = event.bid.price * 908 / 1000;
            return event.bid;
        });
        Meter.sumUp(converted, bid -> checksum(bid.note, bid.auction, bid.bidder, bid.price, bid.millis));
    }

    private static void localOffers(DataStream<Event> events) {
        var sellers = events.filter(event -> event.person != null && LOCAL_STATES.contains(event.person.state))
                .map(event -> event.person)
                .map(person -> Tuple4.of(person.id, person.name, person.city, person.state), SELLER)
                .keyBy(seller -> seller.f0, Types.LONG);
        TypeInformation<Tuple2<Long, Long>> listing = Types.TUPLE(Types.LONG, Types.LONG);
        var auctions = events.filter(event -> event.auction != null && event.auction.category == 10)
                .map(event -> Tuple2.of(event.auction.seller, event.auction.id), listing)
                .keyBy(auction -> auction.f0, Types.LONG);
        Meter.sumUp(
                sellers.connect(auctions).flatMap(new SellerJoin()),
                offer -> checksum(offer.f0, offer.f3) + checksum(offer.f1, 1) + checksum(offer.f2, 2));
    }

    /** Flink adds a record to each of its sliding windows, so counting slides first saves most of the work. */
    private static void hotAuctions(DataStream<Event> events) {
        var auctions = bids(events).map(event -> event.bid.auction, Types.LONG).keyBy(id -> id, Types.LONG);
        var hottest = Counts.inWindows(auctions, TumblingEventTimeWindows.of(SLIDE))
                .keyBy(count -> count.f0, Types.LONG)
                .window(SlidingEventTimeWindows.of(WINDOW, SLIDE))
                .reduce((one, other) -> Tuple4.of(one.f0, one.f1, one.f2, one.f3 + other.f3))
                .windowAll(TumblingEventTimeWindows.of(SLIDE))
                .aggregate(new Leaders(), Queries::eachLeader, Leaders.TYPE, HOT_AUCTION);
        Meter.sumUp(hottest, hot -> checksum("q5", hot.f0, hot.f1, hot.f2));
    }

    private static void eachLeader(
            TimeWindow window, Iterable<Tuple2<Long, long[]>> result, Collector<Tuple3<Long, Long, Long>> out) {
        Tuple2<Long, long[]> leaders = result.iterator().next();
        for (long auction : leaders.f1) {
            out.collect(Tuple3.of(auction, window.getEnd(), leaders.f0));
        }
    }

    private static void newSellers(DataStream<Event> events) {
        // A person's ID, their name if they registered, and whether they opened an auction.
        TypeInformation<Tuple3<Long, String, Boolean>> activity = Types.TUPLE(Types.LONG, Types.STRING, Types.BOOLEAN);
        var sellers = events.filter(event -> event.bid == null)
                .map(event -> event.person != null
                        ? Tuple3.of(event.person.id, event.person.name, false)
                        : Tuple3.of(event.auction.seller, "", true), activity)
                .keyBy(one -> one.f0, Types.LONG)
                .window(TumblingEventTimeWindows.of(WINDOW))
                .reduce((one, other) -> Tuple3.of(one.f0, one.f1.isEmpty() ? other.f1 : one.f1, one.f2 || other.f2),
                        new RegisteredAndSold());
        Meter.sumUp(sellers, seller -> checksum(seller.f1, seller.f0, seller.f2));
    }

    private static void bidderSessions(DataStream<Event> events) {
        var bidders = bids(events).map(event -> event.bid.bidder, Types.LONG).keyBy(id -> id, Types.LONG);
        // Flink joins bids that are exactly a gap apart, and the query does not.
        var sessions = Counts.inWindows(bidders, EventTimeSessionWindows.withGap(WINDOW.minusMillis(1)));
        Meter.sumUp(sessions, session -> checksum("q11", session.f0, session.f1, session.f2 + 1, session.f3));
    }

    /** Gives the seller's name, city and state with each auction. Auctions wait until the seller is known. */
    private static final class SellerJoin extends RichCoFlatMapFunction<
            Tuple4<Long, String, String, String>, Tuple2<Long, Long>, Tuple4<String, String, String, Long>> {
        private transient ValueState<Tuple4<Long, String, String, String>> known;
        private transient ListState<Long> waiting;

        @Override
        public void open(OpenContext context) {
            known = getRuntimeContext().getState(new ValueStateDescriptor<>("seller", SELLER));
            waiting = getRuntimeContext().getListState(new ListStateDescriptor<>("waiting", Types.LONG));
        }

        @Override
        public void flatMap1(
                Tuple4<Long, String, String, String> seller, Collector<Tuple4<String, String, String, Long>> out)
                throws Exception {
            known.update(seller.copy());
            for (long auction : waiting.get()) {
                out.collect(Tuple4.of(seller.f1, seller.f2, seller.f3, auction));
            }
            waiting.clear();
        }

        @Override
        public void flatMap2(Tuple2<Long, Long> auction, Collector<Tuple4<String, String, String, Long>> out)
                throws Exception {
            var seller = known.value();
            if (seller == null) {
                waiting.add(auction.f1);
            } else {
                out.collect(Tuple4.of(seller.f1, seller.f2, seller.f3, auction.f1));
            }
        }
    }

    /** Keeps the greatest count of bids, and the auctions that have it. */
    private static final class Leaders
            implements AggregateFunction<Tuple4<Long, Long, Long, Long>, Tuple2<Long, long[]>, Tuple2<Long, long[]>> {
        static final TypeInformation<Tuple2<Long, long[]>> TYPE =
                Types.TUPLE(Types.LONG, Types.PRIMITIVE_ARRAY(Types.LONG));

        @Override
        public Tuple2<Long, long[]> createAccumulator() {
            return Tuple2.of(0L, new long[0]);
        }

        @Override
        public Tuple2<Long, long[]> add(Tuple4<Long, Long, Long, Long> count, Tuple2<Long, long[]> leaders) {
            return count.f3 < leaders.f0 ? leaders : merge(leaders, Tuple2.of(count.f3, new long[] {count.f0}));
        }

        @Override
        public Tuple2<Long, long[]> getResult(Tuple2<Long, long[]> leaders) {
            return leaders;
        }

        @Override
        public Tuple2<Long, long[]> merge(Tuple2<Long, long[]> one, Tuple2<Long, long[]> other) {
            if (!one.f0.equals(other.f0)) {
                return one.f0 > other.f0 ? one : other;
            }
            long[] tied = Arrays.copyOf(one.f1, one.f1.length + other.f1.length);
            System.arraycopy(other.f1, 0, tied, one.f1.length, other.f1.length);
            return Tuple2.of(one.f0, tied);
        }
    }

    private static final class RegisteredAndSold
            implements WindowFunction<Tuple3<Long, String, Boolean>, Tuple3<Long, String, Long>, Long, TimeWindow> {
        @Override
        public void apply(
                Long person, TimeWindow window, Iterable<Tuple3<Long, String, Boolean>> result,
                Collector<Tuple3<Long, String, Long>> out) {
            var activity = result.iterator().next();
            if (!activity.f1.isEmpty() && activity.f2) {
                out.collect(Tuple3.of(person, activity.f1, window.getStart()));
            }
        }
    }
}
