package bench.flink;

import bench.common.Job;
import java.io.Serializable;
import java.time.Duration;
import java.util.function.LongFunction;
import org.apache.flink.api.common.eventtime.SerializableTimestampAssigner;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Makes records from their indexes, on all cores, in the tasks that read them. */
final class Generated<T> extends RichMapFunction<Long, T> {
    /** Sets a task's generator up, which is not timed. */
    interface Factory<T> extends Serializable {
        LongFunction<T> create();
    }

    private final Factory<T> factory;
    private final long tasks;
    private final long share;
    private transient LongFunction<T> generator;

    private Generated(Factory<T> factory, long records, long tasks) {
        this.factory = factory;
        this.tasks = tasks;
        share = records / tasks;
        if (share * tasks != records) {
            throw new IllegalArgumentException(tasks + " tasks cannot share " + records + " records equally");
        }
    }

    static <T> DataStream<T> stream(
            StreamExecutionEnvironment env, Job job, TypeInformation<T> type, Factory<T> factory) {
        long records = job.number("records");
        return env.fromSequence(0, records - 1).map(new Generated<>(factory, records, env.getParallelism()), type);
    }

    static <T> DataStream<T> timed(DataStream<T> in, Duration maxDelay, SerializableTimestampAssigner<T> millis) {
        return in.assignTimestampsAndWatermarks(
                WatermarkStrategy.<T>forBoundedOutOfOrderness(maxDelay).withTimestampAssigner(millis));
    }

    @Override
    public void open(OpenContext context) {
        LongFunction<T> ready = factory.create();
        generator = index -> {
            Meter.noteReading();
            generator = ready;
            return ready.apply(index);
        };
    }

    /**
     * The source gives each task one stretch of the numbers. Dealing the indexes out in turn instead
     * keeps the tasks level in event time, so that windows close as the job goes.
     */
    @Override
    public T map(Long number) {
        return generator.apply(number % share * tasks + number / share);
    }
}
