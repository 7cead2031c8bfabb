package bench.flink;

import static bench.common.Digest.checksum;

import bench.common.Events;
import bench.common.Job;
import java.time.Duration;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** Workloads A to D. Only the key crosses the shuffle. */
final class Counts {
    private Counts() {}

    static void running(StreamExecutionEnvironment env, Job job) {
        DataStream<String> keys = Generated.stream(env, job, Types.STRING, () -> new Events(job)::key);
        Meter.sumUp(countByKey(keys), count -> checksum(count.f0, count.f1));
    }

    static void windowed(StreamExecutionEnvironment env, Job job) {
        TypeInformation<Tuple2<String, Long>> type = Types.TUPLE(Types.STRING, Types.LONG);
        DataStream<Tuple2<String, Long>> all = Generated.stream(env, job, type, () -> {
            Events events = new Events(job);
            return index -> Tuple2.of(events.key(index), Events.micros(index));
        });
        var keys = Generated.timed(all, Duration.ofSeconds(1), (event, previous) -> event.f1 / 1000)
                .map(event -> event.f0, Types.STRING)
                .keyBy(key -> key, Types.STRING);
        Meter.sumUp(
                inWindows(keys, TumblingEventTimeWindows.of(Duration.ofSeconds(10))),
                count -> checksum(count.f0, count.f1 * 1000, count.f3));
    }

    static void ofLines(StreamExecutionEnvironment env, Job job) {
        DataStream<String> users = JsonFiles.read(env, job.text("input"))
                .filter(request -> request.succeeded())
                .map(request -> request.user, Types.STRING);
        JsonFiles.write(countByKey(users), job.dir().resolve("output"));
    }

    private static DataStream<Tuple2<String, Long>> countByKey(DataStream<String> keys) {
        return keys.keyBy(key -> key, Types.STRING).map(new RunningCount());
    }

    /** Counts each key in each window, and gives the key, the start, the end and the count. */
    static <K> DataStream<Tuple4<K, Long, Long, Long>> inWindows(
            KeyedStream<K, K> keys, WindowAssigner<Object, TimeWindow> windows) {
        TypeInformation<Tuple4<K, Long, Long, Long>> type =
                Types.TUPLE(keys.getKeyType(), Types.LONG, Types.LONG, Types.LONG);
        return keys.window(windows).aggregate(new Counting<K>(), new WithWindow<K>(), Types.LONG, type);
    }

    private static final class RunningCount extends RichMapFunction<String, Tuple2<String, Long>> {
        private final Tuple2<String, Long> result = new Tuple2<>();
        private transient ValueState<Long> seen;

        @Override
        public void open(OpenContext context) {
            seen = getRuntimeContext().getState(new ValueStateDescriptor<>("seen", Types.LONG));
        }

        @Override
        public Tuple2<String, Long> map(String key) throws Exception {
            Long before = seen.value();
            result.setFields(key, before == null ? 1 : before + 1);
            seen.update(result.f1);
            return result;
        }

        /** The file sink is chained to this function, and has committed by now. */
        @Override
        public void close() {
            Meter.noteClosing();
        }
    }

    private static final class Counting<T> implements AggregateFunction<T, Long, Long> {
        @Override
        public Long createAccumulator() {
            return 0L;
        }

        @Override
        public Long add(T record, Long count) {
            return count + 1;
        }

        @Override
        public Long getResult(Long count) {
            return count;
        }

        @Override
        public Long merge(Long one, Long other) {
            return one + other;
        }
    }

    private static final class WithWindow<K>
            implements WindowFunction<Long, Tuple4<K, Long, Long, Long>, K, TimeWindow> {
        @Override
        public void apply(K key, TimeWindow window, Iterable<Long> count, Collector<Tuple4<K, Long, Long, Long>> out) {
            out.collect(Tuple4.of(key, window.getStart(), window.getEnd(), count.iterator().next()));
        }
    }
}
