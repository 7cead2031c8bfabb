package bench.streams;

import bench.common.Digest;
import bench.common.Job;
import bench.common.Report;
import bench.common.Report.Moment;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;

/** Workloads F and G: instances that run until they are stopped. The harness feeds and times them. */
final class Service {
    private Service() {}

    static void run(Job job) throws IOException {
        Moment start = Moment.now();
        List<KafkaStreams> instances = new ArrayList<>();
        for (int i = 0; i < job.number("workers"); i++) {
            KafkaStreams instance = new KafkaStreams(topology(job), settings(job, i));
            instance.setUncaughtExceptionHandler(failure -> {
                failure.printStackTrace();
                Runtime.getRuntime().halt(1);
                return null;
            });
            instance.start();
            instances.add(instance);
        }
        Report.serve(() -> Report.between(start, Moment.now(), new Digest()));
        instances.forEach(KafkaStreams::close);
    }

    private static Topology topology(Job job) {
        var storage = new Topologies.Storage(
                "rocksdb".equals(job.settings().get("store")), "on".equals(job.settings().get("cache")));
        Topologies topologies = new Topologies(job.text("id") + "-input", job.text("id") + "-output", storage);
        return switch (job.text("kind")) {
            case "topic-lines" -> topologies.countRequests();
            // Stream time is the newest that any upstream task has sent, so with less grace than the
            // input spans, a task that fell behind would have its records dropped.
            case "topic-windows" -> topologies.countWindows(Duration.ofMillis(job.number("span_millis")));
            default -> throw new IllegalArgumentException("there is no job called " + job.text("kind"));
        };
    }

    private static Properties settings(Job job, int instance) {
        Properties settings = new Properties();
        settings.put(StreamsConfig.APPLICATION_ID_CONFIG, job.text("id"));
        settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, job.text("broker"));
        settings.put(StreamsConfig.STATE_DIR_CONFIG, job.dir().resolve("state-" + instance).toString());
        settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
        settings.put(StreamsConfig.NUM_STREAM_THREADS_CONFIG, job.number("partitions") / job.number("workers"));
        settings.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 64 << 20);
        settings.put(StreamsConfig.InternalConfig.EMIT_INTERVAL_MS_KSTREAMS_WINDOWED_AGGREGATION, 10L);
        settings.put(StreamsConfig.producerPrefix(ProducerConfig.COMPRESSION_TYPE_CONFIG), "lz4");
        // Closing all of F/B's windows at once can outlast the default, and would be tried again for ever.
        settings.put(StreamsConfig.producerPrefix(ProducerConfig.TRANSACTION_TIMEOUT_CONFIG), 120_000);
        settings.put(StreamsConfig.producerPrefix(ProducerConfig.BATCH_SIZE_CONFIG), 256 << 10);
        settings.put(StreamsConfig.consumerPrefix(ConsumerConfig.MAX_POLL_RECORDS_CONFIG), 5000);
        settings.put(StreamsConfig.BUFFERED_RECORDS_PER_PARTITION_CONFIG, 10_000);
        // A consumer has one fetch in flight, so one that waits on a drained partition holds up the others.
        settings.put(StreamsConfig.consumerPrefix(ConsumerConfig.FETCH_MAX_WAIT_MS_CONFIG), 20);
        settings.put(StreamsConfig.producerPrefix(ProducerConfig.RETRY_BACKOFF_MS_CONFIG), 10);
        if (Boolean.parseBoolean(job.text("paced"))) {
            // A thread that waits in a poll cannot commit, and a batch that lingers only delays the commit.
            settings.put(StreamsConfig.POLL_MS_CONFIG, 5);
            settings.put(StreamsConfig.producerPrefix(ProducerConfig.LINGER_MS_CONFIG), 5);
        }
        settings.putAll(job.settings());
        return settings;
    }
}
