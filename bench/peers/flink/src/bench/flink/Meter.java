package bench.flink;

import bench.common.Digest;
import bench.common.Report;
import bench.common.Report.Moment;
import java.io.Serializable;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.streaming.api.datastream.DataStream;

/**
 * Times a job from within its tasks, so that starting and stopping the cluster are left out: from the
 * first record, until the last task closes, which it does once the final checkpoint is complete.
 */
final class Meter {
    private static Moment start;
    private static Moment end;
    private static Digest output;

    private Meter() {}

    static synchronized void reset() {
        start = null;
        end = null;
        output = new Digest();
    }

    static synchronized void noteReading() {
        if (start == null) {
            start = Moment.now();
        }
    }

    static synchronized void noteClosing() {
        end = Moment.now();
    }

    static synchronized Report report() {
        return Report.between(start, end, output);
    }

    interface Checksum<T> extends Serializable {
        long of(T record);
    }

    /** Ends a stream in the job's digest. */
    static <T> void sumUp(DataStream<T> results, Checksum<T> checksum) {
        results.sinkTo(new DigestSink<>(checksum));
    }

    private record DigestSink<T>(Checksum<T> checksum) implements Sink<T> {
        @Override
        public SinkWriter<T> createWriter(WriterInitContext context) {
            Digest share = new Digest();
            return new SinkWriter<>() {
                @Override
                public void write(T record, Context context) {
                    share.add(checksum.of(record));
                }

                @Override
                public void flush(boolean endOfInput) {}

                @Override
                public void close() {
                    noteClosing();
                    output.merge(share);
                }
            };
        }
    }
}
