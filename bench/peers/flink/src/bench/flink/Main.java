package bench.flink;

import bench.common.Job;
import bench.common.Report;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Runs one job on an embedded Flink cluster: once to warm the JVM up, and once to be timed. */
public final class Main {
    private Main() {}

    public static void main(String[] args) throws Exception {
        Job job = Job.parse(args);
        run(job.warmUp());
        System.gc();
        Report report = run(job);
        Report.serve(() -> report);
        System.exit(0);
    }

    private static Report run(Job job) throws Exception {
        var env = StreamExecutionEnvironment.createLocalEnvironment(configuration(job));
        String kind = job.text("kind");
        switch (kind) {
            case "count", "large-count" -> Counts.running(env, job);
            case "windows" -> Counts.windowed(env, job);
            case "lines" -> Counts.ofLines(env, job);
            default -> Queries.add(kind, env, job);
        }
        Meter.reset();
        env.execute(kind);
        return Meter.report();
    }

    private static Configuration configuration(Job job) {
        Map<String, String> settings = new HashMap<>();
        settings.put("parallelism.default", job.text("cores"));
        settings.put("pipeline.object-reuse", "true");
        // A type that would fall back to Kryo is an error.
        settings.put("pipeline.generic-types", "false");
        // Event time runs far faster than the clock here, and rarer watermarks would let state pile up.
        settings.put("pipeline.auto-watermark-interval", "50 ms");
        settings.put("restart-strategy.type", "none");
        settings.put("execution.checkpointing.interval", "1 s");
        settings.put("execution.checkpointing.dir", job.dir().resolve("checkpoints").toUri().toString());
        settings.put("io.tmp.dirs", job.dir().toString());
        for (String address : new String[] {
            "rest.address", "rest.bind-address", "jobmanager.rpc.address", "jobmanager.bind-host",
            "taskmanager.host", "taskmanager.bind-host"
        }) {
            settings.put(address, "127.0.0.1");
        }
        settings.put("rest.bind-port", "0");

        if (job.text("kind").equals("large-count")) {
            settings.put("state.backend.type", "rocksdb");
            settings.put("execution.checkpointing.incremental", "true");
            settings.put("taskmanager.memory.managed.size", "512 mb");
            settings.put("state.backend.rocksdb.use-bloom-filter", "true");
            settings.put("state.backend.rocksdb.compaction.level.use-dynamic-size", "true");
            settings.put("state.backend.rocksdb.compression.per.level", "NO_COMPRESSION");
        } else {
            settings.put("state.backend.type", "hashmap");
        }
        settings.putAll(job.settings());
        return Configuration.fromMap(settings);
    }
}
