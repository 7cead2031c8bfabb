package bench.flink;

import bench.common.Json;
import bench.common.Json.Request;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import org.apache.commons.io.input.BoundedInputStream;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.BulkWriter;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.FileSourceSplit;
import org.apache.flink.connector.file.src.enumerate.NonSplittingRecursiveEnumerator;
import org.apache.flink.connector.file.src.reader.StreamFormat;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.core.fs.FSDataOutputStream;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;

/**
 * JSON Lines through Flink's file source and sink. The stock text format reads a file on one core and
 * makes a string of each line; this one splits files and parses their bytes.
 */
final class JsonFiles {
    private JsonFiles() {}

    static DataStream<Request> read(StreamExecutionEnvironment env, String dir) {
        FileSource<Request> source = FileSource.forRecordStreamFormat(new RequestFormat(), new Path(dir))
                .setFileEnumerator(LineSplitter::new)
                .build();
        return env.fromSource(source, WatermarkStrategy.noWatermarks(), "requests");
    }

    static void write(DataStream<Tuple2<String, Long>> counts, java.nio.file.Path dir) {
        BulkWriter.Factory<Tuple2<String, Long>> writers = CountWriter::new;
        counts.sinkTo(FileSink.forBulkFormat(new Path(dir.toUri()), writers)
                .withBucketAssigner(new BasePathBucketAssigner<>())
                .build());
    }

    /** Cuts files into splits that end with a line. */
    private static final class LineSplitter extends NonSplittingRecursiveEnumerator {
        private static final long SPLIT_BYTES = 16 << 20;

        @Override
        protected void convertToSourceSplits(FileStatus file, FileSystem fs, List<FileSourceSplit> splits)
                throws IOException {
            try (FSDataInputStream in = fs.open(file.getPath())) {
                for (long start = 0; start < file.getLen(); start = in.getPos()) {
                    in.seek(Math.min(start + SPLIT_BYTES, file.getLen()));
                    int next;
                    do {
                        next = in.read();
                    } while (next >= 0 && next != '\n');
                    splits.add(new FileSourceSplit(
                            getNextId(), file.getPath(), start, in.getPos() - start,
                            file.getModificationTime(), file.getLen()));
                }
            }
        }
    }

    private static final class RequestFormat implements StreamFormat<Request> {
        @Override
        public Reader<Request> createReader(Configuration config, FSDataInputStream in, long fileLength, long splitEnd)
                throws IOException {
            Meter.noteReading();
            InputStream split = new BoundedInputStream(in, splitEnd - in.getPos());
            JsonParser parser = Json.FACTORY.createParser(split);
            return new Reader<>() {
                @Override
                public Request read() throws IOException {
                    return Request.read(parser);
                }

                @Override
                public void close() throws IOException {
                    parser.close();
                }
            };
        }

        /** The reader gives no offsets, so Flink restores it by skipping records from the split's start. */
        @Override
        public Reader<Request> restoreReader(
                Configuration config, FSDataInputStream in, long offset, long fileLength, long splitEnd) {
            throw new UnsupportedOperationException("this format checkpoints no offsets");
        }

        @Override
        public boolean isSplittable() {
            return true;
        }

        @Override
        public TypeInformation<Request> getProducedType() {
            return Types.POJO(Request.class);
        }
    }

    private static final class CountWriter implements BulkWriter<Tuple2<String, Long>> {
        private final JsonGenerator out;

        CountWriter(FSDataOutputStream file) throws IOException {
            out = Json.FACTORY.createGenerator(file);
        }

        @Override
        public void addElement(Tuple2<String, Long> count) throws IOException {
            new Json.Count(count.f0, count.f1).write(out);
            out.writeRaw('\n');
        }

        @Override
        public void flush() throws IOException {
            out.flush();
        }

        @Override
        public void finish() throws IOException {
            flush();
        }
    }
}
