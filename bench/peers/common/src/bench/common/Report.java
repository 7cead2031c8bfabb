package bench.common;

import com.sun.management.OperatingSystemMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.function.Supplier;

/** What the harness is told of a run. */
public record Report(double seconds, double cpuSeconds, Digest output) {
    /** A reading of the clock, and of the CPU time of all the process's threads. */
    public record Moment(long nanos, long cpuNanos) {
        private static final OperatingSystemMXBean SYSTEM =
                ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

        public static Moment now() {
            return new Moment(System.nanoTime(), SYSTEM.getProcessCpuTime());
        }
    }

    public static Report between(Moment start, Moment end, Digest output) {
        return new Report((end.nanos - start.nanos) / 1e9, (end.cpuNanos - start.cpuNanos) / 1e9, output);
    }

    /** Answers each line of standard input with a report, until the harness closes it. */
    public static void serve(Supplier<Report> latest) throws IOException {
        for (int next; (next = System.in.read()) >= 0; ) {
            if (next == '\n') {
                Report report = latest.get();
                System.out.println("{\"seconds\":" + report.seconds + ",\"cpu_seconds\":" + report.cpuSeconds
                        + ",\"output\":" + report.output.asJson() + "}");
            }
        }
    }
}
