package bench.streams;

import bench.common.Job;
import bench.common.Report;

/** Runs one job on Kafka Streams, or on its test driver. */
public final class Main {
    private Main() {}

    public static void main(String[] args) throws Exception {
        Job job = Job.parse(args);
        if (job.text("kind").equals("tests")) {
            Report report = new Tests(job).run();
            Report.serve(() -> report);
        } else {
            Service.run(job);
        }
    }
}
