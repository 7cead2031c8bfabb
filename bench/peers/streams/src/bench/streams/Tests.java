package bench.streams;

import bench.common.Digest;
import bench.common.Events;
import bench.common.Job;
import bench.common.Json.Count;
import bench.common.Json.Event;
import bench.common.Report;
import bench.common.Report.Moment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.TopologyTestDriver;

/** Workloads H and I: a whole unit test of a keyed counter, again and again. */
final class Tests {
    private final Job job;
    private final List<Event> input = new ArrayList<>();
    private final List<Count> expected = new ArrayList<>();
    private final Properties settings = new Properties();

    Tests(Job job) {
        this.job = job;
        Events events = new Events(job);
        Map<String, Long> seen = new HashMap<>();
        for (int i = 0, records = job.number("records"); i < records; i++) {
            String key = events.key(i);
            input.add(new Event(key, Events.micros(i)));
            expected.add(new Count(key, seen.merge(key, 1L, Long::sum)));
        }
        settings.put(StreamsConfig.APPLICATION_ID_CONFIG, "test");
        settings.put(StreamsConfig.STATE_DIR_CONFIG, job.dir().toString());
        settings.putAll(job.settings());
    }

    Report run() {
        repeat(job.number("warm_up"));
        System.gc();
        Moment start = Moment.now();
        List<Count> output = repeat(job.number("repeats"));
        Moment end = Moment.now();

        Digest digest = new Digest();
        output.forEach(count -> digest.add(Digest.checksum(count.key(), count.count())));
        return Report.between(start, end, digest);
    }

    private List<Count> repeat(int times) {
        List<Count> output = List.of();
        for (int i = 0; i < times; i++) {
            output = wholeTest();
        }
        return output;
    }

    private List<Count> wholeTest() {
        // The driver commits after each record, so a record cache would only cost time.
        Topologies topologies = new Topologies("events", "counts", new Topologies.Storage(false, false));
        try (TopologyTestDriver driver = new TopologyTestDriver(topologies.countEvents(), settings)) {
            var events = JsonSerde.writing(Event::write).serializer();
            var counts = JsonSerde.reading(Count::read).deserializer();
            driver.createInputTopic("events", new ByteArraySerializer(), events).pipeValueList(input);
            var output = driver.createOutputTopic("counts", new ByteArrayDeserializer(), counts).readValuesToList();
            if (!output.equals(expected)) {
                throw new AssertionError("the test's output is not what it expects");
            }
            return output;
        }
    }
}
